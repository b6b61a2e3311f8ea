#include "search/speed_ladder.h"

#include <cmath>
#include <numeric>
#include <set>

#include "search/size_ladder.h"

namespace onnxtune {
namespace {

constexpr size_t kMaxCuts = 12;
/// Moving or converting a value takes about as long as this many multiplications.
constexpr double kMultipliesPerValue = 20;
/// The float layers of a fast plan may add this share to its error, to make the file smaller.
constexpr double kStorageShare = 0.1;
constexpr double kMinGain = 0.02;

/// Whether each layer is in int8.
using Selection = std::vector<bool>;

/// Times are shares of the float model's.
struct TimeModel {
  std::vector<size_t> cuts;   ///< Layers where a timed run of int8 began; and the end.
  std::vector<double> gains;  ///< By layer: the time saved by starting int8 there, not after it.
  std::vector<double> exits;  ///< By layer: the time lost by leaving int8 just before it.

  double predict(const Selection& int8) const {
    double time = 1;
    for (size_t layer = 0; layer < int8.size(); ++layer) {
      if (int8[layer]) time -= gains[layer];
      if (!int8[layer] && layer > 0 && int8[layer - 1]) time += exits[layer];
    }
    return time;
  }
};

Selection window(size_t layers, size_t first, size_t end) {
  Selection int8(layers);
  for (size_t layer = first; layer < end; ++layer) int8[layer] = true;
  return int8;
}

Plan to_plan(const Network& network, const Selection& int8) {
  Plan plan = network.uniform_plan(Format::kInt8);
  for (size_t layer = 0; layer < plan.size(); ++layer) {
    if (!int8[layer]) plan[layer] = Format::kFp32;
  }
  return plan;
}

/// Starts of stretches that hold about equal work.
std::vector<size_t> choose_cuts(std::span<const double> work) {
  std::vector<size_t> cuts;
  const double total = std::accumulate(work.begin(), work.end(), 0.0);
  double since_cut = total;
  for (size_t layer = 0; layer < work.size(); ++layer) {
    if (work.size() <= kMaxCuts || since_cut >= total / (1.5 * kMaxCuts)) {
      cuts.push_back(layer);
      since_cut = 0;
    }
    since_cut += work[layer];
  }
  cuts.push_back(work.size());
  return cuts;
}

/// Times plans that are in int8 from a cut to the end. Their differences include the conversion
/// into int8, and the layout changes that no count of multiplications would show.
TimeModel measure_times(const Workbench& bench) {
  const size_t layers = bench.network.layers.size();
  std::vector<double> work;
  for (const Workload& load : bench.encodings.workloads) {
    work.push_back(1 + load.multiplies + kMultipliesPerValue * load.inputs);
  }
  const double total = std::accumulate(work.begin(), work.end(), 0.0);
  TimeModel model{.cuts = choose_cuts(work), .gains = std::vector<double>(layers)};
  for (const Workload& load : bench.encodings.workloads) {
    model.exits.push_back(2 * kMultipliesPerValue * load.inputs / total);
  }

  bench.context.begin_stage("timing int8", model.cuts.size() - 1);
  double later = 1;
  for (size_t i = model.cuts.size() - 1; i-- > 0; bench.context.step()) {
    const size_t first = model.cuts[i];
    double stretch = 0;
    for (size_t layer = first; layer < model.cuts[i + 1]; ++layer) {
      if (bench.network.layers[layer].can_take(Format::kInt8)) stretch += work[layer];
    }
    if (stretch == 0) continue;
    const double time = bench.time(to_plan(bench.network, window(layers, first, layers))).ratio;
    for (size_t layer = first; layer < model.cuts[i + 1]; ++layer) {
      if (!bench.network.layers[layer].can_take(Format::kInt8)) continue;
      model.gains[layer] = (later - time) * work[layer] / stretch;
    }
    later = time;
  }
  return model;
}

/// The error that a layer adds in int8: on its own, and after an int8 neighbour, with which it
/// may share a tensor.
struct AddedError {
  double alone;
  double continuing;
};

std::vector<AddedError> added_errors(const Network& network, const Sensitivity& sensitivity) {
  const size_t layers = network.layers.size();
  const auto error = [&](size_t first, size_t end) {
    return sensitivity.predict(network, to_plan(network, window(layers, first, end)));
  };
  std::vector<AddedError> errors;
  for (size_t layer = 0; layer < layers; ++layer) {
    errors.push_back({error(layer, layer + 1), error(0, layer + 1) - error(0, layer)});
  }
  return errors;
}

/// Minimises time + price x error along the layers in order. For a chain, this is the minimum cut.
Selection cheapest_selection(const TimeModel& times, std::span<const AddedError> errors,
                             double price) {
  struct Path {
    double cost;
    Selection int8;
  };
  const auto extend = [](const Path& first, double first_cost, const Path& second,
                         double second_cost, bool int8) {
    const bool take_first = first.cost + first_cost <= second.cost + second_cost;
    Path path = take_first ? first : second;
    path.cost += take_first ? first_cost : second_cost;
    path.int8.push_back(int8);
    return path;
  };
  Path in_float{0, {}};
  Path in_int8{INFINITY, {}};
  for (size_t layer = 0; layer < errors.size(); ++layer) {
    const double gain = times.gains[layer];
    Path next_float = extend(in_float, 0, in_int8, times.exits[layer], false);
    in_int8 = extend(in_float, price * errors[layer].alone - gain, in_int8,
                     price * errors[layer].continuing - gain, true);
    in_float = std::move(next_float);
  }
  return (in_float.cost <= in_int8.cost ? in_float : in_int8).int8;
}

/// Weight-only formats cost no time, so the float layers take those that cost little error.
void shrink_float_layers(const Workbench& bench, const Sensitivity& sensitivity, Rung& rung) {
  std::vector<std::vector<Choice>> choices;
  for (size_t layer = 0; layer < rung.plan.size(); ++layer) {
    if (rung.plan[layer] == Format::kInt8) {
      choices.push_back({{.format = Format::kInt8}});
    } else {
      choices.push_back(storage_choices(bench, sensitivity, layer));
      std::erase_if(choices.back(), [](const Choice& way) { return way.format == Format::kInt8; });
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

}  // namespace

Ladder speed_ladder(const Workbench& bench, const Sensitivity& sensitivity) {
  const Network& network = bench.network;
  if (!std::ranges::contains(network.uniform_plan(Format::kInt8), Format::kInt8)) return {};
  const TimeModel times = measure_times(bench);

  std::set<Selection> selections;
  for (const size_t first : times.cuts) {
    for (const size_t end : times.cuts)
      selections.insert(window(network.layers.size(), first, end));
  }
  const std::vector<AddedError> errors = added_errors(network, sensitivity);
  for (int step = 0; step < 128; ++step) {
    selections.insert(cheapest_selection(times, errors, 1e-3 * std::pow(1.2, step)));
  }

  std::vector<Rung> rungs;
  for (const Selection& int8 : selections) {
    const double time = times.predict(int8);
    if (time > 1 - kMinGain) continue;
    Plan plan = to_plan(network, int8);
    const double error = sensitivity.predict(network, plan);
    rungs.push_back({std::move(plan), time, error});
  }
  Ladder ladder = make_ladder(std::move(rungs));
  bench.context.parallel_for(ladder.size(),
                             [&](size_t i) { shrink_float_layers(bench, sensitivity, ladder[i]); });
  return make_ladder(std::move(ladder));
}

}  // namespace onnxtune
