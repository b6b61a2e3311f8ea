#include "tune/speed_front.h"

#include <cmath>
#include <set>

#include "tune/kernel_front.h"
#include "tune/size_front.h"
#include "tune/time_model.h"
#include "tune/width_front.h"

namespace onnxtune::tuning {
namespace {

/// The float layers of a fast plan may add this share to its error, to make the file smaller.
constexpr double kStorageShare = 0.1;
constexpr double kMinGain = 0.02;

struct Cost {
  double time = 0;
  double error = 0;

  Cost operator-(const Cost& other) const { return {time - other.time, error - other.error}; }
  double at(double price) const { return time + price * error; }
};

/// What a layer adds in int8: on its own, and after int8 layers, with which it shares tensors.
struct Step {
  bool allowed = false;
  Cost starting;
  Cost continuing;
};

std::vector<Step> steps_of(const formats::Prepared& model, Format format,
                           const Sensitivity& sensitivity, const TimeModel& times) {
  const quant::Network& network = model.network;
  const auto cost = [&](size_t first, size_t end) {
    const quant::Plan plan = window_plan(model.space, format, first, end);
    return Cost{times.predict(plan) - 1, sensitivity.predict(network, plan)};
  };
  std::vector<Step> steps;
  for (size_t i = 0; i < network.layers.size(); ++i) {
    steps.push_back({model.space.allows(i, format), cost(i, i + 1), cost(0, i + 1) - cost(0, i)});
  }
  return steps;
}

/// Minimises time + price x error along the layers in order. For a chain, this is the minimum cut.
quant::Plan cheapest_plan(std::span<const Step> steps, Format integer, double price) {
  struct Path {
    double cost;
    quant::Plan plan;
  };
  Path in_float{0, {}};
  Path in_int8{INFINITY, {}};
  const auto best = [&](double from_float, double from_int8, Format format) {
    const bool was_float = in_float.cost + from_float <= in_int8.cost + from_int8;
    Path path = was_float ? in_float : in_int8;
    path.cost += was_float ? from_float : from_int8;
    path.plan.push_back(format);
    return path;
  };
  for (const Step& step : steps) {
    Path next_float = best(0, 0, Format::kFp32);
    // A layer that cannot take int8 may lie on a side branch, so it does not end a run.
    in_int8 = step.allowed ? best(step.starting.at(price), step.continuing.at(price), integer)
                           : best(INFINITY, 0, Format::kFp32);
    in_float = std::move(next_float);
  }
  return (in_float.cost <= in_int8.cost ? in_float : in_int8).plan;
}

/// Weight-only formats cost no time, so the float layers take those that cost little error.
void shrink_float_layers(const formats::Prepared& model, const Sensitivity& sensitivity,
                         Proposal& proposal) {
  double added = 0;
  for (Proposal& stored : storage_front(model, sensitivity, proposal.plan)) {
    if (stored.error > kStorageShare * proposal.error) break;
    proposal.plan = std::move(stored.plan);
    added = stored.error;
  }
  proposal.error += added;
}

Front finished(Front proposals, const formats::Prepared& model, const Sensitivity& sensitivity,
               exec::Executor& executor) {
  std::erase_if(proposals, [](const Proposal& proposal) { return proposal.cost > 1 - kMinGain; });
  Front front = make_front(std::move(proposals));
  executor.parallel_for(front.size(),
                        [&](size_t i) { shrink_float_layers(model, sensitivity, front[i]); });
  return make_front(std::move(front));
}

}  // namespace

Front storage_front(const formats::Prepared& model, const Sensitivity& sensitivity,
                    const quant::Plan& plan) {
  std::vector<std::vector<Choice>> choices;
  for (size_t i = 0; i < plan.size(); ++i) {
    const auto is_timed = [&](const Choice& way) {
      if (!quant::is_block(way.format)) return info_of(way.format).computes_in_integers();
      return !std::ranges::all_of(model.network.layers[i].uses, &quant::WeightUse::looks_up);
    };
    choices.push_back({{.format = plan[i]}});
    if (is_timed(choices.back().front())) continue;
    choices.back() = storage_choices(model, sensitivity, i);
    // Looking up a whole text in 4-bit blocks takes an encoder a few percent of its time.
    std::erase_if(choices.back(), [&](const Choice& way) {
      return is_timed(way) || (quant::is_block(way.format) && info_of(way.format).bits < 8 &&
                               !model.network.generates);
    });
  }
  return solve_knapsack(choices);
}

SpeedFronts speed_fronts(const formats::Prepared& model, const eval::Evaluator& evaluator,
                         const eval::Timer& timer, const Sensitivity& sensitivity) {
  exec::Executor& executor = evaluator.executor();
  if (chooses_widths(model)) return {{width_front(model, sensitivity, executor)}};
  SpeedFronts fronts{
      {finished(kernel_front(model, evaluator, timer, sensitivity), model, sensitivity, executor)}};
  for (const Format format : model.space.formats_with(Arithmetic::kStaticInteger)) {
    const TimeModel times(model, evaluator, timer, format);
    std::set<quant::Plan> timed;
    std::set<quant::Plan> plans;
    for (const size_t first : times.cuts()) {
      timed.insert(window_plan(model.space, format, first, model.space.size()));
      for (const size_t end : times.cuts())
        plans.insert(window_plan(model.space, format, first, end));
    }
    const std::vector<Step> steps = steps_of(model, format, sensitivity, times);
    for (int i = 0; i < 128; ++i)
      plans.insert(cheapest_plan(steps, format, 1e-3 * std::pow(1.2, i)));
    const auto front_of = [&](const std::set<quant::Plan>& proposed) {
      Front proposals;
      for (const quant::Plan& plan : proposed)
        proposals.push_back({plan, times.predict(plan), sensitivity.predict(model.network, plan)});
      return finished(std::move(proposals), model, sensitivity, executor);
    };
    fronts.predicted.push_back(front_of(plans));
    if (times.timed_cuts()) fronts.timed.push_back(front_of(timed));
  }
  return fronts;
}

}  // namespace onnxtune::tuning
