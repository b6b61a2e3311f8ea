#include "tune/dynamic_front.h"

#include "tune/knapsack.h"

namespace onnxtune {

Front dynamic_front(const Prepared& model, const Timer& timer, Executor& executor, Format format,
                    const Sensitivity& sensitivity) {
  constexpr size_t kProposals = 32;
  const std::vector<Layer>& layers = model.network.layers;
  const Plan all = model.space.uniform_plan(format);
  executor.begin_stage(text("timing {}", to_string(format)), 1);
  const double gain = 1 - timer.time(model.build(all)).ratio;
  executor.step();
  if (gain <= 0) return {};

  // A partner's choice is made with the first of the two.
  std::vector<Choice> dynamic(layers.size(), {.format = format});
  double total = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (all[i] == Format::kFp32) continue;
    const double work = std::max(model.encodings.workload.multiplies[i],
                                 static_cast<double>(layers[i].weight.size()));
    Choice& choice = dynamic[std::min(i, model.space.partner(i))];
    choice.bytes -= work;
    choice.error += sensitivity.weights[i][format];
    total += work;
  }
  std::vector<std::vector<Choice>> choices(layers.size(), {Choice{}});
  for (size_t i = 0; i < layers.size(); ++i) {
    if (dynamic[i].bytes < 0) choices[i].push_back(dynamic[i]);
  }

  const Front fine = solve_knapsack(choices);
  Front front;
  for (size_t i = 1; i <= kProposals; ++i) {
    Proposal proposal = fine[(fine.size() - 1) * i / kProposals];
    proposal.cost = 1 + gain * proposal.cost / total;
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      proposal.plan[layer] = proposal.plan[std::min(layer, model.space.partner(layer))];
    }
    front.push_back(std::move(proposal));
  }
  return front;
}

}  // namespace onnxtune
