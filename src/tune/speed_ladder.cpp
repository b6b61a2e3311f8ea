#include "tune/speed_ladder.h"

#include <cmath>
#include <set>

#include "tune/dynamic_ladder.h"
#include "tune/size_ladder.h"
#include "tune/time_model.h"

namespace onnxtune {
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

std::vector<Step> steps_of(const Network& network, const Sensitivity& sensitivity,
                           const TimeModel& times) {
  const auto cost = [&](size_t first, size_t end) {
    const Plan plan = int8_window(network, first, end);
    return Cost{times.predict(plan) - 1, sensitivity.predict(network, plan)};
  };
  std::vector<Step> steps;
  for (size_t i = 0; i < network.layers.size(); ++i) {
    steps.push_back(
        {network.layers[i].can_take(Format::kInt8), cost(i, i + 1), cost(0, i + 1) - cost(0, i)});
  }
  return steps;
}

/// Minimises time + price x error along the layers in order. For a chain, this is the minimum cut.
Plan cheapest_plan(std::span<const Step> steps, double price) {
  struct Path {
    double cost;
    Plan plan;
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
    in_int8 = step.allowed ? best(step.starting.at(price), step.continuing.at(price), Format::kInt8)
                           : best(INFINITY, 0, Format::kFp32);
    in_float = std::move(next_float);
  }
  return (in_float.cost <= in_int8.cost ? in_float : in_int8).plan;
}

/// Weight-only formats cost no time, so the float layers take those that cost little error.
void shrink_float_layers(const Workbench& bench, const Sensitivity& sensitivity, Rung& rung) {
  std::vector<std::vector<Choice>> choices;
  for (size_t layer = 0; layer < rung.plan.size(); ++layer) {
    if (rung.plan[layer] != Format::kFp32) {
      choices.push_back({{.format = rung.plan[layer]}});
    } else {
      choices.push_back(storage_choices(bench, sensitivity, layer));
      std::erase_if(choices.back(),
                    [](const Choice& way) { return computes_in_integers({way.format}); });
    }
  }
  double added = 0;
  for (Rung& stored : solve_knapsack(choices)) {
    if (stored.error > kStorageShare * rung.error) break;
    rung.plan = std::move(stored.plan);
    added = stored.error;
  }
  rung.error += added;
}

Ladder finished(Ladder rungs, const Workbench& bench, const Sensitivity& sensitivity) {
  std::erase_if(rungs, [](const Rung& rung) { return rung.cost > 1 - kMinGain; });
  Ladder ladder = make_ladder(std::move(rungs));
  bench.context.executor.parallel_for(
      ladder.size(), [&](size_t i) { shrink_float_layers(bench, sensitivity, ladder[i]); });
  return make_ladder(std::move(ladder));
}

}  // namespace

SpeedLadders speed_ladders(const Workbench& bench, const Sensitivity& sensitivity) {
  const Network& network = bench.network;
  SpeedLadders ladders{.dynamic = finished(dynamic_ladder(bench, sensitivity), bench, sensitivity)};
  if (!network.any_can_take(Format::kInt8)) return ladders;
  const TimeModel times(bench);

  std::set<Plan> timed;
  std::set<Plan> plans;
  for (const size_t first : times.cuts()) {
    timed.insert(int8_window(network, first, network.layers.size()));
    for (const size_t end : times.cuts()) plans.insert(int8_window(network, first, end));
  }
  const std::vector<Step> steps = steps_of(network, sensitivity, times);
  for (int i = 0; i < 128; ++i) plans.insert(cheapest_plan(steps, 1e-3 * std::pow(1.2, i)));
  const auto ladder_of = [&](const std::set<Plan>& proposed) {
    Ladder rungs;
    for (const Plan& plan : proposed)
      rungs.push_back({plan, times.predict(plan), sensitivity.predict(network, plan)});
    return finished(std::move(rungs), bench, sensitivity);
  };
  ladders.predicted = ladder_of(plans);
  ladders.timed = ladder_of(timed);
  return ladders;
}

}  // namespace onnxtune
