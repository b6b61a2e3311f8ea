#include "tune/size_front.h"

#include "formats/defaults.h"
#include "graph/save.h"

namespace onnxtune::tuning {

std::vector<Choice> storage_choices(const formats::Prepared& model, const Sensitivity& sensitivity,
                                    size_t layer) {
  std::vector<Format> formats = model.space.choices(layer);
  formats.insert(formats.begin(), Format::kFp32);
  std::vector<Choice> choices;
  for (const Format format : formats) {
    if (info_of(format).computes_in_integers() && model.space.allows(layer, formats::kPlainFormat))
      continue;
    choices.push_back({format, static_cast<double>(model.bytes(layer, format)),
                       sensitivity.predict(model.network, model.space.single_plan(layer, format))});
  }
  return choices;
}

Front size_front(const formats::Prepared& model, const Sensitivity& sensitivity, size_t max_bytes) {
  std::vector<std::vector<Choice>> choices;
  auto other_bytes = static_cast<double>(serialized_size(model.network.model));
  for (size_t layer = 0; layer < model.network.layers.size(); ++layer) {
    choices.push_back(storage_choices(model, sensitivity, layer));
    other_bytes -= static_cast<double>(model.network.layers[layer].weight.bytes().size());
  }
  Front front = solve_knapsack(choices);
  for (Proposal& proposal : front) proposal.cost += other_bytes;
  std::erase_if(front, [&](const Proposal& proposal) {
    return proposal.cost > static_cast<double>(max_bytes);
  });
  return front;
}

}  // namespace onnxtune::tuning
