#include "tune/blame.h"

#include "base/indices.h"
#include "eval/probes.h"
#include "tasks/budget.h"

namespace onnxtune {
namespace {

/// Suspects, with the earliest in the graph first.
using Group = std::vector<size_t>;

std::vector<Group> group_neighbours(const std::vector<Suspect>& suspects, size_t size) {
  std::vector<size_t> order = indices(suspects.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) { return suspects[i].position; });
  std::vector<Group> groups;
  for (const size_t i : order) {
    if (groups.empty() || groups.back().size() == size || suspects[i].in_branch ||
        suspects[groups.back().front()].in_branch)
      groups.emplace_back();
    groups.back().push_back(i);
  }
  return groups;
}

void probe_groups(const Workbench& bench, const Inquiry& inquiry, const std::vector<Group>& groups,
                  std::vector<double>& errors) {
  if (groups.empty()) return;
  std::vector<Probe> probes;
  for (const Group& group : groups) {
    probes.push_back({inquiry.suspects[group.front()].position,
                      [&inquiry, &group] { return inquiry.build(group); }});
  }
  bench.context.executor.begin_stage(inquiry.stage, probes.size());
  std::vector<Tally> tallies = run_probes(bench.network.model, probes, inquiry.samples,
                                          bench.evaluator, bench.analyser, bench.context);
  const Samples& all = bench.splits().search;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (inquiry.suspects[groups[i].front()].in_branch && tallies[i].total_noise <= 1e-12 &&
        inquiry.samples.size() < all.size()) {
      bench.context.executor.begin_stage("probing a rare branch", all.size());
      tallies[i] = tally(bench.score(bench.candidate(probes[i].build(), 1), all));
    }
    for (const size_t suspect : groups[i])
      errors[suspect] = error_of(tallies[i], inquiry.kind) / static_cast<double>(groups[i].size());
  }
}

}  // namespace

ErrorKind error_kind(const Budget& budget, const Evaluator& evaluator) {
  return limits_only_answers(budget) && evaluator.gives_only_answers() ? ErrorKind::kDivergence
                                                                       : ErrorKind::kNoise;
}

double error_of(const Tally& tally, ErrorKind kind) {
  if (kind == ErrorKind::kDivergence) return tally.divergence;
  return std::max(tally.total_noise, tally.guarded_noise());
}

std::vector<double> assign_blame(const Workbench& bench, const Inquiry& inquiry) {
  const size_t count = inquiry.suspects.size();
  const size_t first_round = inquiry.max_probes * 2 / 3;
  const size_t size = count <= inquiry.max_probes ? 1 : (count + first_round - 1) / first_round;
  std::vector<Group> groups = group_neighbours(inquiry.suspects, size);
  std::vector<double> errors(count);
  probe_groups(bench, inquiry, groups, errors);

  std::ranges::stable_sort(groups, std::greater(),
                           [&](const Group& group) { return errors[group.front()]; });
  std::vector<Group> singles;
  for (const Group& group : groups) {
    if (group.size() == 1) continue;
    if (singles.size() + first_round >= inquiry.max_probes) break;
    for (const size_t suspect : group) singles.push_back({suspect});
  }
  probe_groups(bench, inquiry, singles, errors);
  return errors;
}

}  // namespace onnxtune
