#pragma once

#include "eval/subsample.h"
#include "eval/timer.h"
#include "tune/goal.h"
#include "tune/points.h"
#include "tune/sensitivity.h"

namespace onnxtune {

/// The first point of every search.
Point float_point(const Prepared& model, const Evaluator& evaluator, const Goal& goal);

/// Scores a plan on the subsample, as a stage of that name. It stops early if the result is clear.
Point measure_point(const Prepared& model, const Evaluator& evaluator, const Plan& plan,
                    const Subsample& subsample, const Criteria& criteria, std::string_view stage);

/// Proposes plans for what the picks need, and adds the few that it measures to `points`.
void explore(const Prepared& model, const Evaluator& evaluator, const Timer& timer,
             const Sensitivity& sensitivity, const Goal& goal, std::vector<Point>& points);

/// After a search that was stopped, does the least that gives the picks something to choose from.
void salvage(const Prepared& model, const Evaluator& evaluator, const Timer& timer,
             const Goal& goal, std::vector<Point>& points);

}  // namespace onnxtune
