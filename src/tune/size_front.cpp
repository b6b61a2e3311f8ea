#include "tune/size_front.h"

#include "formats/defaults.h"
#include "graph/save.h"

namespace onnxtune::tuning {
namespace {

constexpr double kSlowKernelPenalty = 1.25;

}  // namespace

std::vector<Choice> storage_choices(const formats::Prepared& model, const Sensitivity& sensitivity,
                                    size_t layer) {
  std::vector<Format> formats = model.space.choices(layer);
  // A layer in float would split the device's segment.
  const target::Target& target = *model.network.target;
  if (!target.is_wide() || target.runs_floats || !model.space.allows(layer, formats::kWideFallback))
    formats.insert(formats.begin(), Format::kFp32);
  const bool can_store = model.space.allows(layer, formats::kPlainFormat) ||
                         std::ranges::any_of(formats, quant::is_block);
  std::vector<Choice> choices;
  for (const Format format : formats) {
    const FormatInfo& info = info_of(format);
    if (info.computes_in_integers() && !info.is_block() && can_store) continue;
    // Unpacking to float is several times slower, so it must save more error than a few bytes
    // would.
    const double penalty = info.arithmetic == Arithmetic::kBlockFloat ? kSlowKernelPenalty : 1;
    choices.push_back({format, penalty * static_cast<double>(model.bytes(layer, format)),
                       sensitivity.predict(model.network, model.space.single_plan(layer, format))});
  }
  return choices;
}

Front size_front(const formats::Prepared& model, const Sensitivity& sensitivity, size_t max_bytes) {
  std::vector<std::vector<Choice>> choices;
  auto other_bytes =
      static_cast<double>(model.files.empty() ? serialized_size(model.network.model)
                                              : model.bytes(model.network.float_plan()));
  for (size_t layer = 0; layer < model.network.layers.size(); ++layer) {
    choices.push_back(storage_choices(model, sensitivity, layer));
    other_bytes -= static_cast<double>(model.copies(layer) *
                                       model.network.layers[layer].weight.bytes().size());
  }
  Front front = solve_knapsack(choices);
  for (Proposal& proposal : front) proposal.cost += other_bytes;
  std::erase_if(front, [&](const Proposal& proposal) {
    return proposal.cost > static_cast<double>(max_bytes);
  });
  return front;
}

}  // namespace onnxtune::tuning
