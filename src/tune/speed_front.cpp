#include "tune/speed_front.h"

#include <cmath>
#include <set>

#include "tune/block_front.h"
#include "tune/size_front.h"
#include "tune/time_model.h"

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
  std::vector<std::vector<Choice>> choices;
  for (size_t layer = 0; layer < proposal.plan.size(); ++layer) {
    if (proposal.plan[layer] != Format::kFp32) {
      choices.push_back({{.format = proposal.plan[layer]}});
    } else {
      choices.push_back(storage_choices(model, sensitivity, layer));
      std::erase_if(choices.back(), [&](const Choice& way) {
        return changes_time(model.network.layers[layer], way.format);
      });
    }
  }
  double added = 0;
  for (Proposal& stored : solve_knapsack(choices)) {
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

/// Plans in a dynamic integer format, with the least time for their error. These layers share no
/// tensors, so both add up by layer, and a knapsack is exact.
Front dynamic_front(const formats::Prepared& model, const eval::Timer& timer,
                    exec::Executor& executor, Format format, const Sensitivity& sensitivity) {
  constexpr size_t kProposals = 32;
  const std::vector<quant::Layer>& layers = model.network.layers;
  const quant::Plan all = model.space.uniform_plan(format);
  executor.begin_stage(text("timing {}", to_string(format)), 1);
  const double gain = 1 - timer.time(model.build_files(all)).ratio;
  executor.step();
  if (gain <= 0) return {};

  // Two partner layers share one choice, which is kept with the first.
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

}  // namespace

bool changes_time(const quant::Layer& layer, Format format) {
  if (quant::is_block(format)) return !std::ranges::all_of(layer.uses, &quant::WeightUse::looks_up);
  return info_of(format).computes_in_integers();
}

SpeedFronts speed_fronts(const formats::Prepared& model, const eval::Evaluator& evaluator,
                         const eval::Timer& timer, const Sensitivity& sensitivity) {
  exec::Executor& executor = evaluator.executor();
  std::vector<Front> dynamic{
      finished(block_front(model, evaluator, timer, sensitivity), model, sensitivity, executor)};
  for (const Format format : model.space.formats_with(Arithmetic::kDynamicInteger))
    dynamic.push_back(finished(dynamic_front(model, timer, executor, format, sensitivity), model,
                               sensitivity, executor));

  SpeedFronts fronts;
  for (const Format format : model.space.formats_with(Arithmetic::kStaticInteger)) {
    const TimeModel times(model, timer, executor, format);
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
    fronts.timed.push_back(front_of(timed));
  }
  fronts.predicted.append_range(dynamic);
  return fronts;
}

}  // namespace onnxtune::tuning
