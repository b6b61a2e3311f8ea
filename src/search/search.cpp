#include "search/search.h"

namespace onnxtune {

Findings search(const Workbench& bench, const Goal& goal, const fs::path& staging) {
  Findings findings;
  findings.sensitivity = measure_sensitivity(bench, error_kind(goal.budget));
  findings.points = explore(bench, findings.sensitivity, goal);
  findings.picks = certify(bench, findings.points, goal, staging);
  findings.float_model = tally(bench.evaluator.float_scores(bench.splits().held_out));
  return findings;
}

}  // namespace onnxtune
