#include "tune/search.h"

#include "exec/team.h"
#include "tune/stepwise.h"

namespace onnxtune {
namespace {

void explain_picks(const Workbench& bench, Findings& findings) {
  const auto explain = [&](size_t point) {
    if (findings.layers.contains(point)) return;
    // Comparing tensors holds two models in memory at once.
    const bool brief =
        bench.context.executor.deadline().must_hurry() || is_large(bench.network.model);
    const Detail detail = brief ? Detail::kWeightsOnly : Detail::kAll;
    findings.layers[point] = explain_layers(bench, findings.points[point].plan, detail);
  };
  for (const Picked& picked : findings.picks) {
    if (picked.shipped) explain(picked.shipped->point);
  }
  explain(0);
}

}  // namespace

Findings search(const Workbench& bench, const Goal& goal, const fs::path& staging) {
  Findings findings;
  try {
    findings.points.push_back(float_point(bench, goal));
    if (goal.strategy == Strategy::kStepwise) {
      explore_stepwise(bench, goal, findings.points);
      // Only the report needs this, so it comes last.
      findings.sensitivity = measure_sensitivity(bench, error_kind(goal.budget, bench.evaluator));
    } else {
      findings.sensitivity = measure_sensitivity(bench, error_kind(goal.budget, bench.evaluator));
      explore(bench, *findings.sensitivity, goal, findings.points);
    }
    bench.context.executor.deadline().wind_down();
  } catch (const Stopped&) {
    bench.context.executor.deadline().wind_down();
    salvage(bench, goal, findings.points);
  }
  findings.picks = certify(bench, findings.points, goal, staging);
  const Scores scores = bench.evaluator.float_scores(bench.splits().held_out);
  const Scores distinct = without_copies(scores);
  findings.float_model = tally(distinct.empty() ? scores : distinct);
  if (bench.context.executor.team().leads()) explain_picks(bench, findings);
  return findings;
}

}  // namespace onnxtune
