#include "tune/width_front.h"

#include "base/indices.h"
#include "formats/defaults.h"
#include "tune/cost_model.h"

namespace onnxtune::tuning {
namespace {

/// The moves are ranked about this often.
constexpr int kWideningRounds = 32;

/// Layers that are widened together.
using Move = std::set<size_t>;

/// Each layer alone; and, since a tensor keeps 16 bits only if both sides of it do, the layers that
/// read a tensor with the last one before them.
std::vector<Move> moves_of(const quant::Network& network) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  std::vector<std::optional<size_t>> last(nodes.size());
  std::set<Move> moves;
  for (size_t layer = 0; layer < network.layers.size(); ++layer) {
    for (const size_t node : network.layers[layer].readers) last[node] = layer;
    moves.insert({layer});
  }
  std::map<std::string, Move> around;
  for (size_t node = 0; node < nodes.size(); ++node) {
    const std::optional<size_t> own = last[node];
    for (const std::string& input : nodes[node].inputs) {
      const std::optional<size_t> producer = network.wiring.producer(input);
      const std::optional<size_t> before = producer ? last[*producer] : std::nullopt;
      if (own && before) around[input].insert({*own, *before});
      if (!own) last[node] = std::max(last[node], before);
    }
  }
  moves.insert_range(std::views::values(around));
  return {std::from_range, moves};
}

/// Weights have 8 bits in either width. Where that is too few, a device that runs floats can keep
/// the worst layers in those.
void add_float_layers(Front& all, const formats::Prepared& model, const Sensitivity& sensitivity,
                      const CostModel& costs) {
  quant::Plan plan = all.back().plan;
  const auto assess = [&](const quant::Plan& one) {
    const quant::Regions regions = find_regions(model.network, one);
    return Proposal{one, costs.ratio(one, regions),
                    sensitivity.predict(model.network, one, regions)};
  };
  std::vector<size_t> worst = indices(plan.size());
  std::ranges::stable_sort(worst, std::greater(),
                           [&](size_t layer) { return sensitivity.weights[layer][plan[layer]]; });
  for (const auto some : std::views::chunk(worst, 1 + std::ssize(worst) / kWideningRounds)) {
    for (const size_t layer : some) plan[layer] = Format::kFp32;
    if (Proposal next = assess(plan); next.cost < 1) all.push_back(std::move(next));
  }
}

}  // namespace

bool chooses_widths(const formats::Prepared& model) {
  return model.network.target->is_wide() &&
         model.space.formats_with(Arithmetic::kStaticInteger).size() > 1;
}

Front width_front(const formats::Prepared& model, const Sensitivity& sensitivity,
                  exec::Executor& executor) {
  const quant::Network& network = model.network;
  const CostModel costs(network);
  const quant::Plan narrowest = model.space.widest_static_plan();
  const quant::Regions regions = find_regions(network, narrowest);
  const auto after = [&](quant::Plan plan, const Move& move) {
    for (const size_t layer : move) {
      if (model.space.allows(layer, formats::kWideFallback)) plan[layer] = formats::kWideFallback;
    }
    return plan;
  };
  const auto assess = [&](const quant::Plan& plan) {
    quant::Regions own = regions;
    assign_widths(network, plan, own);
    return Proposal{plan, costs.ratio(plan, own), sensitivity.predict(network, plan, own)};
  };

  Front all{assess(narrowest)};
  for (std::vector<Move> moves = moves_of(network);;) {
    const Proposal now = all.back();
    std::erase_if(moves, [&](const Move& move) { return after(now.plan, move) == now.plan; });
    std::vector<double> worth(moves.size());
    executor.parallel_for(moves.size(), [&](size_t i) {
      const Proposal next = assess(after(now.plan, moves[i]));
      worth[i] = (now.error - next.error) / std::max(next.cost - now.cost, 1e-9);
    });
    std::vector<size_t> best = indices(moves.size());
    std::erase_if(best, [&](size_t i) { return worth[i] <= 0; });
    if (best.empty()) break;
    std::ranges::stable_sort(best, std::greater(), [&](size_t i) { return worth[i]; });
    for (const size_t i : best | std::views::take(1 + narrowest.size() / kWideningRounds))
      all.push_back(assess(after(all.back().plan, moves[i])));
  }
  all.push_back(assess(after(narrowest, Move(std::from_range, indices(narrowest.size())))));
  if (network.target->runs_floats) add_float_layers(all, model, sensitivity, costs);
  return make_front(std::move(all));
}

}  // namespace onnxtune::tuning
