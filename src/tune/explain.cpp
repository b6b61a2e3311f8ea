#include "tune/explain.h"

#include <algorithm>

#include "engine/engine.h"
#include "eval/layer_times.h"
#include "eval/tensor_errors.h"
#include "exec/executor.h"
#include "formats/defaults.h"
#include "graph/save.h"
#include "quant/network.h"

namespace onnxtune::tuning {
namespace {

void add_measurements(std::vector<LayerFacts>& facts, const formats::Prepared& model,
                      const quant::Plan& plan, const eval::Evaluator& evaluator,
                      const eval::Timer& timer) {
  const quant::Network& network = model.network;
  if (timer.can_time()) {
    evaluator.executor().begin_stage("timing layers", 1);
    const auto [computing, converting] =
        eval::layer_times(network, model.build(plan, formats::Unpacking::kHere), timer.feed(),
                          *evaluator.engines().deployed, timer.threads(), evaluator.executor(),
                          /*on_all_ranks=*/false);
    for (size_t i = 0; i < computing.size(); ++i)
      facts.at(i).time_share = computing[i] + converting[i];
  }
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
