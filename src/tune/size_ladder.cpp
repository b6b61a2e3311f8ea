#include "tune/size_ladder.h"

#include "graph/save.h"
#include "quant/lower.h"

namespace onnxtune {

std::vector<Choice> storage_choices(const Workbench& bench, const Sensitivity& sensitivity,
                                    size_t layer) {
  const Layer& described = bench.network.layers[layer];
  std::vector<Choice> choices;
  for (const Format format : kFormats) {
    if (!described.can_take(format)) continue;
    const Plan alone = bench.network.single_plan(layer, format);
    if (computes_in_integers(alone) && described.can_take(Format::kW8)) continue;
    choices.push_back(
        {format, static_cast<double>(layer_bytes(bench.network, bench.encodings, layer, format)),
         sensitivity.predict(bench.network, alone)});
  }
  return choices;
}

Ladder size_ladder(const Workbench& bench, const Sensitivity& sensitivity, size_t max_bytes) {
  std::vector<std::vector<Choice>> choices;
  auto other_bytes = static_cast<double>(serialized_size(bench.network.model));
  for (size_t layer = 0; layer < bench.network.layers.size(); ++layer) {
    choices.push_back(storage_choices(bench, sensitivity, layer));
    other_bytes -= static_cast<double>(bench.network.layers[layer].weight.bytes().size());
  }
  Ladder ladder = solve_knapsack(choices);
  for (Rung& rung : ladder) rung.cost += other_bytes;
  std::erase_if(ladder,
                [&](const Rung& rung) { return rung.cost > static_cast<double>(max_bytes); });
  return ladder;
}

}  // namespace onnxtune
