#include "tune/dynamic_ladder.h"

#include "tune/knapsack.h"

namespace onnxtune {

Ladder dynamic_ladder(const Workbench& bench, const Sensitivity& sensitivity) {
  constexpr size_t kRungs = 32;
  const std::vector<Layer>& layers = bench.network.layers;
  const Plan all = bench.network.uniform_plan(Format::kInt8Dynamic);
  if (!computes_in_integers(all)) return {};
  bench.context.executor.begin_stage("timing int8-dynamic", 1);
  const double gain = 1 - bench.time(all).ratio;
  bench.context.executor.step();
  if (gain <= 0) return {};

  // A partner's choice is made with the first of the two.
  std::vector<Choice> dynamic(layers.size(), {.format = Format::kInt8Dynamic});
  double total = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (all[i] == Format::kFp32) continue;
    const double work = std::max(bench.encodings.workload.multiplies[i],
                                 static_cast<double>(layers[i].weight.size()));
    Choice& choice = dynamic[std::min(i, layers[i].partner.value_or(i))];
    choice.bytes -= work;
    choice.error += sensitivity.weights[i][Format::kInt8Dynamic];
    total += work;
  }
  std::vector<std::vector<Choice>> choices(layers.size(), {Choice{}});
  for (size_t i = 0; i < layers.size(); ++i) {
    if (dynamic[i].bytes < 0) choices[i].push_back(dynamic[i]);
  }

  const Ladder fine = solve_knapsack(choices);
  Ladder ladder;
  for (size_t i = 1; i <= kRungs; ++i) {
    Rung rung = fine[(fine.size() - 1) * i / kRungs];
    rung.cost = 1 + gain * rung.cost / total;
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      rung.plan[layer] = rung.plan[std::min(layer, layers[layer].partner.value_or(layer))];
    }
    ladder.push_back(std::move(rung));
  }
  return ladder;
}

}  // namespace onnxtune
