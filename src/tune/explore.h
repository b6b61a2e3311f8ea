#pragma once

#include "eval/subsample.h"
#include "eval/timer.h"
#include "tune/goal.h"
#include "tune/limits.h"
#include "tune/points.h"
#include "tune/sensitivity.h"

namespace onnxtune::tuning {

/// The first point of every search.
Point float_point(const formats::Prepared& model, const eval::Evaluator& evaluator,
                  const Goal& goal);

/// Scores a plan on the subsample, as a stage of that name. It stops early if the result is clear.
Point measure_point(const formats::Prepared& model, const eval::Evaluator& evaluator,
                    const quant::Plan& plan, const eval::Subsample& subsample,
                    const tasks::Criteria& criteria, std::string_view stage);

/// What a search learns beside its points.
struct Outlooks {
  Extremes extremes;
  std::optional<double> vnni_gain;  ///< Only on a CPU that has VNNI, for the default target.
};

/// Proposes plans for what the picks need, and adds the few that it measures to `points`.
Outlooks explore(const formats::Prepared& model, const eval::Evaluator& evaluator,
                 const eval::Timer& timer, const Sensitivity& sensitivity, const Goal& goal,
                 std::vector<Point>& points);

/// After a search that was stopped, does the least that gives the picks something to choose from.
void salvage(const formats::Prepared& model, const eval::Evaluator& evaluator,
             const eval::Timer& timer, const Goal& goal, std::vector<Point>& points);

}  // namespace onnxtune::tuning
