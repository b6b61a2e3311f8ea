#include "tune/stepwise.h"

#include "base/indices.h"
#include "formats/defaults.h"
#include "quant/device.h"
#include "tune/cost_model.h"

namespace onnxtune::tuning {
namespace {

/// 1 for the lowest SQNR, and 0 for the highest. A tensor with no error at all is 0 too, and does
/// not stretch the scale.
std::vector<double> scaled_damage(std::vector<double> decibels) {
  double low = stats::kExactDb;
  double high = -stats::kExactDb;
  for (const double value : decibels) {
    low = std::min(low, value);
    if (value < stats::kExactDb) high = std::max(high, value);
  }
  for (double& value : decibels)
    value = high > low ? std::max(0.0, high - value) / (high - low) : 0;
  return decibels;
}

/// The layer to blame for a rounded tensor. Static int8 rounds what a layer gives. What no layer
/// gives, and all that int8-dynamic rounds, is rounded for the next layers that read it.
std::vector<size_t> layers_behind(const quant::Network& network, const quant::Plan& plan,
                                  const std::string& tensor) {
  std::multimap<size_t, size_t> layers_by_node;
  for (size_t i = 0; i < plan.size(); ++i) {
    if (quant::is_static(plan[i]) && eval::result_of(network, i) == tensor) return {i};
    if (plan[i] != Format::kFp32) layers_by_node.emplace(network.layers[i].position, i);
  }
  const std::span<const size_t> first = network.wiring.readers(tensor);
  for (std::set<size_t> open(first.begin(), first.end()); !open.empty();) {
    std::vector<size_t> layers;
    for (const auto& [node, layer] : layers_by_node) {
      if (open.contains(node)) layers.push_back(layer);
    }
    if (!layers.empty()) return layers;
    const size_t node = open.extract(open.begin()).value();
    for (const std::string& output : network.model.graph.nodes[node].outputs) {
      open.insert_range(network.wiring.readers(output));
    }
  }
  return {};
}

/// Every layer of the plan, in the order in which they return to float.
std::vector<Restored> restoring_order(const formats::Prepared& model,
                                      const eval::Evaluator& evaluator, const quant::Plan& plan) {
  const quant::Network& network = model.network;
  std::vector<Restored> order;
  const auto errors = tensor_errors(model, plan, evaluator);
  for (const auto& [tensor, score] : rank_activations(errors)) {
    for (const size_t layer : layers_behind(network, plan, tensor))
      order.push_back({layer, tensor, score});
  }

  std::vector<double> decibels;
  for (size_t i = 0; i < plan.size(); ++i) decibels.push_back(eval::weight_db(model, i, plan[i]));
  const std::vector<double> damage = scaled_damage(decibels);
  std::vector<size_t> layers = indices(plan.size());
  std::ranges::stable_sort(layers, {}, [&](size_t i) { return decibels[i]; });
  for (const size_t i : layers) order.push_back({i, network.layers[i].weight_name, damage[i]});
  return order;
}

}  // namespace

std::vector<RankedTensor> rank_activations(const std::map<std::string, eval::TensorError>& errors) {
  std::vector<RankedTensor> ranked;
  std::vector<double> local;
  std::vector<double> accumulated;
  for (const auto& [name, error] : errors) {
    if (!error.local) continue;
    ranked.push_back({name});
    local.push_back(*error.local);
    accumulated.push_back(error.accumulated);
  }
  local = scaled_damage(std::move(local));
  accumulated = scaled_damage(std::move(accumulated));
  for (size_t i = 0; i < ranked.size(); ++i) ranked[i].score = (local[i] + accumulated[i]) / 2;
  std::ranges::stable_sort(ranked, std::greater(), &RankedTensor::score);
  return ranked;
}

void explore_stepwise(const formats::Prepared& model, const eval::Evaluator& evaluator,
                      const eval::Timer& timer, const Goal& goal, std::vector<Point>& points) {
  quant::Plan plan;
  for (size_t i = 0; i < model.space.size(); ++i) {
    const std::vector<Format> choices = model.space.choices(i);
    plan.push_back(choices.empty() ? Format::kFp32 : choices.front());
  }
  const auto meets_budget = [&](std::optional<Restored> restored) {
    plan = as_placed(model.network, plan);
    if (plan == points.front().plan) return true;
    Point& point = points.emplace_back(
        measure_point(model, evaluator, plan, eval::Subsample(evaluator.splits().search),
                      goal.criteria, text("step {}", points.size() - 1)));
    point.origin = Origin::kStep;
    point.restored = std::move(restored);
    point.latency = latency_of(model, timer, plan);
    return point.budget_use <= kSafeTarget;
  };

  if (meets_budget(std::nullopt)) return;
  const std::vector<Restored> order = restoring_order(model, evaluator, plan);
  for (const Restored& next : order) {
    if (!model.network.target->is_wide() || !model.space.can_widen(next.layer, plan[next.layer]))
      continue;
    plan[next.layer] = formats::kWideFallback;
    if (meets_budget(next)) return;
  }
  for (const Restored& next : order) {
    if (plan[next.layer] == Format::kFp32) continue;
    plan[next.layer] = plan[model.space.partner(next.layer)] = Format::kFp32;
    if (meets_budget(next)) return;
  }
}

}  // namespace onnxtune::tuning
