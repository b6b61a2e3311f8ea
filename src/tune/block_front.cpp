#include "tune/block_front.h"

#include <numeric>

namespace onnxtune::tuning {
namespace {

constexpr size_t kBlockProposals = 64;

/// The nodes that depend on the last input: with an encoder, those that run for each new token.
std::vector<bool> decoding_nodes(const quant::Network& network) {
  const graph::Graph& graph = network.model.graph;
  std::vector<bool> decodes(graph.nodes.size());
  for (const size_t reader : network.wiring.readers(graph.inputs.back().name))
    decodes[reader] = true;
  for (size_t node = 0; node < decodes.size(); ++node) {
    for (const std::string& output :
         decodes[node] ? graph.nodes[node].outputs : std::vector<std::string>()) {
      for (const size_t reader : network.wiring.readers(output)) decodes[reader] = true;
    }
  }
  return decodes;
}

/// Each layer's share of the work of a phase that block kernels can take over.
std::vector<double> work_shares(const formats::Prepared& model, std::optional<Phase> phase,
                                bool has_encoder) {
  const std::vector<bool> decodes = decoding_nodes(model.network);
  std::vector<double> work(model.space.size());
  for (size_t i = 0; i < work.size(); ++i) {
    const quant::Layer& layer = model.network.layers[i];
    if (std::ranges::all_of(layer.uses, &quant::WeightUse::looks_up) ||
        std::ranges::none_of(model.space.choices(i), quant::is_block) ||
        (has_encoder && decodes[layer.readers.back()] != (phase == Phase::kDecoding)))
      continue;
    work[i] = std::max(phase == Phase::kDecoding ? 0 : model.encodings.workload.multiplies[i],
                       static_cast<double>(layer.weight.size()));
  }
  const double total = std::max(std::reduce(work.begin(), work.end()), 1.0);
  for (double& share : work) share /= total;
  return work;
}

}  // namespace

Front block_front(const formats::Prepared& model, const eval::Evaluator& evaluator,
                  const eval::Timer& timer, const Sensitivity& sensitivity) {
  const std::vector<Format> formats = model.space.formats_with(Arithmetic::kBlockInteger);
  if (formats.empty()) return {};
  const pipeline::Driver* driver = evaluator.source().driver();
  const bool has_encoder = driver && driver->has_encoder();
  std::vector phases{timer.phase()};
  if (has_encoder && timer.phase() == Phase::kBoth) phases = {Phase::kPrompt, Phase::kDecoding};

  std::vector<std::vector<Choice>> choices(model.space.size(), {Choice{}});
  evaluator.executor().begin_stage("timing block formats", formats.size());
  for (const Format format : formats) {
    const quant::Plan plan = model.space.uniform_plan(format);
    const eval::Candidate candidate = evaluator.candidate(model.build_files(plan), timer.threads());
    std::vector<double> saved(plan.size());
    double seconds = 0;
    for (const std::optional<Phase> phase : phases) {
      const eval::Latency latency = timer.time(candidate, eval::Effort::kQuick, phase);
      const std::vector<double> shares = work_shares(model, phase, has_encoder);
      double converted = 1e-9;
      for (size_t i = 0; i < plan.size(); ++i) converted += plan[i] == format ? shares[i] : 0;
      for (size_t i = 0; i < plan.size(); ++i)
        saved[i] += shares[i] / converted * (1 - latency.ratio) * latency.float_seconds;
      seconds += latency.float_seconds;
    }
    for (size_t i = 0; i < plan.size(); ++i) {
      if (plan[i] == format && saved[i] > 0)
        choices[i].push_back({format, -saved[i] / seconds, sensitivity.weights[i][format]});
    }
    evaluator.executor().step();
  }

  const Front fine = solve_knapsack(choices);
  Front front;
  for (size_t i = 1; i <= kBlockProposals; ++i) {
    // Denser towards the fastest plans, where the error climbs.
    const size_t left = kBlockProposals - i;
    front.push_back(fine[(fine.size() - 1) -
                         (fine.size() - 1) * left * left / (kBlockProposals * kBlockProposals)]);
    front.back().cost += 1;
  }
  return front;
}

}  // namespace onnxtune::tuning
