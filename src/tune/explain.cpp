#include "tune/explain.h"

#include <algorithm>
#include <numeric>

#include "engine/engine.h"
#include "eval/tensor_errors.h"
#include "exec/executor.h"
#include "formats/defaults.h"
#include "graph/save.h"
#include "quant/network.h"

namespace onnxtune::tuning {
namespace {

/// Node and value names, and the layer that each belongs to.
using Owners = std::unordered_map<std::string, size_t>;

/// A node belongs to its own layer, or else to the latest layer that it depends on.
Owners owners_of(const quant::Network& network, const graph::Model& lowered) {
  Owners by_path;
  for (size_t i = 0; i < network.layers.size(); ++i) {
    for (const std::string& path : network.layers[i].paths) by_path.emplace(path, i);
  }
  Owners owners;
  for_each_graph(lowered.graph, [&](const graph::Graph& graph, const std::string& scope) {
    for (const graph::Node& node : graph.nodes) {
      std::optional<size_t> owner;
      for (const std::string& input : node.inputs) {
        if (const auto found = owners.find(input); found != owners.end())
          owner = std::max(owner.value_or(0), found->second);
      }
      if (const auto own = by_path.find(scope + node.name); own != by_path.end())
        owner = own->second;
      if (!owner) continue;
      owners[node.name] = *owner;
      for (const std::string& output : node.outputs) owners[output] = *owner;
    }
    owners.erase("");
  });
  return owners;
}

/// An engine names a fused node after a node or value in it, with a mark of its own at the end.
std::optional<size_t> owner_of(std::string name, const Owners& owners) {
  for (;;) {
    if (const auto found = owners.find(name); found != owners.end()) return found->second;
    const size_t mark = name.find_last_of("_/");
    if (mark == std::string::npos) return std::nullopt;
    name.resize(mark);
  }
}

/// Each layer's share of the time of `lowered`, from the engine's profile. A layer's time includes
/// the operators without weights that follow it, so the shares sum to 1.
std::vector<double> layer_time_shares(const quant::Network& network, const graph::Model& lowered,
                                      const Tensors& feed, const engine::Engine& engine,
                                      int threads, exec::Executor& executor) {
  return executor.remember(text("profile/{}/{}", fingerprint(lowered), threads), [&] {
    const Owners owners = owners_of(network, lowered);
    std::vector<double> shares(network.layers.size());
    size_t layer = 0;
    for (const engine::NodeTime& node : engine.profile(lowered, feed, threads)) {
      // What the engine added, such as a change of layout, goes to the layer that ran before
      // it.
      layer = owner_of(node.name, owners).value_or(layer);
      shares[layer] += node.seconds;
    }
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) share /= std::max(total, 1e-12);
    return total > 0 ? Json(shares) : Json::array();
  });
}

void add_measurements(std::vector<LayerFacts>& facts, const formats::Prepared& model,
                      const quant::Plan& plan, const eval::Evaluator& evaluator,
                      const eval::Timer& timer) {
  const quant::Network& network = model.network;
  evaluator.executor().begin_stage("timing layers", 1);
  const std::vector<double> shares =
      layer_time_shares(network, model.build(plan), timer.feed(), *evaluator.engines().deployed,
                        timer.threads(), evaluator.executor());
  for (size_t i = 0; i < shares.size(); ++i) facts.at(i).time_share = shares[i];
  if (plan == network.float_plan()) return;

  const auto errors = tensor_errors(model, plan, evaluator);
  for (size_t i = 0; i < plan.size(); ++i) {
    if (network.layers[i].in_body) continue;
    facts[i].accumulated_db = errors.at(eval::result_of(network, i)).accumulated;
    const auto input = errors.find(network.model.graph.nodes[network.layers[i].position].input(0));
    if (input != errors.end() && info_of(plan[i]).computes_in_integers())
      facts[i].local_db = input->second.local;
  }
}

}  // namespace

Explanations explain_picks(const Findings& findings, const eval::Evaluator& evaluator,
                           const eval::Timer& timer, exec::Warnings& warnings) {
  const formats::Prepared& model = findings.model;
  Explanations all;
  const auto explain = [&](size_t point) {
    if (all.contains(point)) return;
    const quant::Plan& plan = findings.points[point].plan;
    std::vector<LayerFacts>& facts = all[point];
    for (size_t i = 0; i < plan.size(); ++i)
      facts.push_back({model.bytes(i, plan[i]), eval::weight_db(model, i, plan[i])});
    // Comparing tensors holds two models in memory at once.
    if (evaluator.executor().deadline().must_hurry() || is_large(model.network.model) ||
        model.network.generates)
      return;
    try {
      add_measurements(facts, model, plan, evaluator, timer);
    } catch (const EngineError& error) {
      // The picks are tested already, and worth more than these figures.
      warnings.warn(text("the report lacks some figures of the layers: {}", error.what()));
    }
  };
  for (const Picked& picked : findings.picks) {
    if (picked.shipped) explain(picked.shipped->point);
  }
  explain(0);
  return all;
}

std::string why_float(const Findings& findings, const Goal& goal, Pick pick, size_t point,
                      size_t layer) {
  const formats::Prepared& model = findings.model;
  const auto is_integer = [](Format format) { return info_of(format).computes_in_integers(); };
  const Format format = findings.points[point].plan[layer];
  const bool for_speed = pick == Pick::kFastest;
  if (format != Format::kFp32 && (!for_speed || is_integer(format))) return {};

  const bool stepwise = goal.strategy == Strategy::kStepwise;
  const std::vector<Format> choices = model.space.choices(layer);
  if (for_speed && !stepwise ? std::ranges::none_of(choices, is_integer) : choices.empty()) {
    // The most telling obstacle is one that the user's options did not make.
    for (const Format other :
         {for_speed || stepwise ? formats::kIntegerFormats[0] : formats::kSafestFormat,
          formats::kPlainFormat, formats::kIntegerFormats[1]}) {
      const std::string& obstacle = model.space.obstacle(layer, other);
      if (!obstacle.empty() && obstacle != goal.left_out()) return obstacle;
    }
    return text("@formats leaves it no other format");
  }
  if (point == 0) return "no plan within the budget was faster than float";
  for (const Point& step : std::span(findings.points).first(point + 1)) {
    if (step.restored &&
        (step.restored->layer == layer || step.restored->layer == model.space.partner(layer)))
      return text("a step returned it, for the error in '{}'", step.restored->tensor);
  }
  if (for_speed) return "integers save too little time here for their error";
  const bool saves = std::ranges::any_of(choices, [&](Format other) {
    return model.bytes(layer, other) < model.bytes(layer, Format::kFp32);
  });
  return saves ? "other formats save too few bytes for their error"
               : "it is too small for another format to save bytes";
}

}  // namespace onnxtune::tuning
