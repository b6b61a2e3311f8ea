#include "tune/kernel_front.h"

#include <numeric>

#include "tune/cost_model.h"

namespace onnxtune::tuning {
namespace {

constexpr size_t kKernelProposals = 64;

/// Each layer's share of the work that a plan converts in a phase.
std::vector<double> work_shares(const formats::Prepared& model, const quant::Plan& plan,
                                std::optional<Phase> phase, bool has_encoder) {
  const std::vector<bool> decodes =
      has_encoder ? model.network.decoding_layers() : std::vector<bool>();
  std::vector<double> work(plan.size());
  for (size_t i = 0; i < work.size(); ++i) {
    const quant::Layer& layer = model.network.layers[i];
    if (plan[i] == Format::kFp32 || std::ranges::all_of(layer.uses, &quant::WeightUse::looks_up) ||
        (has_encoder && decodes[i] != (phase == Phase::kDecoding)))
      continue;
    work[i] = std::max(phase == Phase::kDecoding ? 0 : model.encodings.workload.multiplies[i],
                       static_cast<double>(layer.weight.size()));
  }
  const double total = std::max(std::reduce(work.begin(), work.end()), 1.0);
  for (double& share : work) share /= total;
  return work;
}

/// The share of the float model's time that each layer saves in a format.
std::vector<double> savings(const formats::Prepared& model, Format format,
                            const eval::Evaluator& evaluator, const eval::Timer& timer) {
  const pipeline::Driver* driver = evaluator.source().driver();
  const bool has_encoder = driver && driver->has_encoder();
  std::vector phases{timer.phase()};
  if (has_encoder && timer.phase() == Phase::kBoth) phases = {Phase::kPrompt, Phase::kDecoding};
  const quant::Plan plan = model.space.uniform_plan(format);
  if (!timer.can_time()) {
    std::vector<double> saved = work_shares(model, plan, std::nullopt, /*has_encoder=*/false);
    const double ratio = CostModel(model.network).ratio(plan);
    for (double& own : saved) own *= 1 - ratio;
    return saved;
  }
  const eval::Candidate candidate = evaluator.candidate(model.build_trial(plan), timer.threads());
  std::vector<double> saved(plan.size());
  double seconds = 0;
  for (const std::optional<Phase> phase : phases) {
    const eval::Latency latency = timer.time(candidate, eval::Effort::kQuick, phase);
    const std::vector<double> shares = work_shares(model, plan, phase, has_encoder);
    for (size_t i = 0; i < plan.size(); ++i)
      saved[i] += shares[i] * (1 - latency.ratio) * latency.float_seconds;
    seconds += latency.float_seconds;
  }
  for (double& own : saved) own /= seconds;
  return saved;
}

}  // namespace

Front kernel_front(const formats::Prepared& model, const eval::Evaluator& evaluator,
                   const eval::Timer& timer, const Sensitivity& sensitivity) {
  const formats::SearchSpace& space = model.space;
  std::vector<Format> formats = quantized_formats();
  std::erase_if(formats, [&](Format format) {
    return !info_of(format).computes_in_integers() || quant::is_static(format) ||
           !space.any_allows(format);
  });
  if (formats.empty()) return {};

  std::vector<std::vector<Choice>> choices(space.size(), {Choice{}});
  evaluator.executor().begin_stage("timing formats", formats.size());
  for (const Format format : formats) {
    const std::vector<double> saved = savings(model, format, evaluator, timer);
    for (size_t i = 0; i < saved.size(); ++i) {
      // Two partner layers share one choice, which is kept with the first.
      if (saved[i] <= 0 || space.partner(i) < i) continue;
      Choice& choice = choices[i].emplace_back(format);
      for (const size_t layer : std::set{i, space.partner(i)}) {
        choice.bytes -= saved[layer];
        choice.error += sensitivity.weights[layer][format];
      }
    }
    evaluator.executor().step();
  }

  const Front fine = solve_knapsack(choices);
  Front front;
  for (size_t left = kKernelProposals; left-- > 0;) {
    // Denser towards the fastest plans, where the error climbs.
    const size_t last = fine.size() - 1;
    Proposal& proposal =
        front.emplace_back(fine[last - last * left * left / (kKernelProposals * kKernelProposals)]);
    proposal.cost += 1;
    for (size_t i = 0; i < space.size(); ++i)
      proposal.plan[i] = proposal.plan[std::min(i, space.partner(i))];
  }
  return front;
}

}  // namespace onnxtune::tuning
