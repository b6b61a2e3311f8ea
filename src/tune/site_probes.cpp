#include "tune/site_probes.h"

#include <ranges>

#include "base/indices.h"
#include "eval/probes.h"
#include "tasks/budget.h"

namespace onnxtune {
namespace {

/// Sites, with the earliest in the graph first.
using Group = std::vector<size_t>;

std::vector<Group> group_neighbours(const std::vector<ProbeSite>& sites, size_t size) {
  std::vector<size_t> order = indices(sites.size());
  std::ranges::stable_sort(order, {}, [&](size_t i) { return sites[i].position; });
  std::vector<Group> groups;
  for (const size_t i : order) {
    if (groups.empty() || groups.back().size() == size || sites[i].in_branch ||
        sites[groups.back().front()].in_branch)
      groups.emplace_back();
    groups.back().push_back(i);
  }
  return groups;
}

void probe_groups(const Model& model, const Evaluator& evaluator, const ProbeRequest& request,
                  const std::vector<Group>& groups, std::vector<double>& errors) {
  if (groups.empty()) return;
  std::vector<Probe> probes;
  for (const Group& group : groups) {
    probes.push_back({request.sites[group.front()].position,
                      [&request, &group] { return request.build(group); }});
  }
  evaluator.executor().begin_stage(request.stage, probes.size());
  std::vector<ProbeResult> results =
      run_probes(model, probes, request.samples, *request.metric, evaluator);
  const Samples& all = evaluator.splits().search;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (request.sites[groups[i].front()].in_branch && results[i].total_noise <= 1e-12 &&
        request.samples.size() < all.size()) {
      evaluator.executor().begin_stage("probing a rare branch", all.size());
      results[i] =
          summarise(evaluator.score(evaluator.candidate(probes[i].build()), all), *request.metric);
    }
    for (const size_t site : groups[i])
      errors[site] = results[i].error / static_cast<double>(groups[i].size());
  }
}

}  // namespace

std::span<const size_t> affordable_samples(const Prepared& model, std::span<const size_t> samples) {
  constexpr double kMultiplies = 3e11;
  double per_sample = 1;
  for (const double multiplies : model.encodings.workload.multiplies) per_sample += multiplies;
  const double affordable = kMultiplies / per_sample / static_cast<double>(model.space.size());
  return samples.first(
      std::min(samples.size(), static_cast<size_t>(std::clamp(affordable, 16.0, 96.0))));
}

std::optional<Samples> search_by_margin(const Network& network, const Evaluator& evaluator,
                                        const Metric& metric) {
  if (network.has_branches()) return std::nullopt;
  Samples samples = evaluator.splits().search;
  const auto margin_of = [&](const Score& score) {
    return metric.margin(score.stats.find(metric.statistic())->second);
  };
  // One sample shows whether the metric has margins at all.
  if (samples.empty() || !margin_of(evaluator.float_scores({samples.data(), 1}).front()))
    return std::nullopt;
  std::map<size_t, float> margins;
  for (const auto& [sample, score] : std::views::zip(samples, evaluator.float_scores(samples))) {
    const std::optional<float> margin = margin_of(score);
    if (!margin) return std::nullopt;
    margins[sample] = *margin;
  }
  std::ranges::stable_sort(samples, {}, [&](size_t sample) { return margins.at(sample); });
  return samples;
}

std::vector<double> probe_sites(const Model& model, const Evaluator& evaluator,
                                const ProbeRequest& request) {
  const size_t count = request.sites.size();
  const size_t first_round = request.max_probes * 2 / 3;
  const size_t size = count <= request.max_probes ? 1 : (count + first_round - 1) / first_round;
  std::vector<Group> groups = group_neighbours(request.sites, size);
  std::vector<double> errors(count);
  probe_groups(model, evaluator, request, groups, errors);

  std::ranges::stable_sort(groups, std::greater(),
                           [&](const Group& group) { return errors[group.front()]; });
  std::vector<Group> singles;
  for (const Group& group : groups) {
    if (group.size() == 1) continue;
    if (singles.size() + first_round >= request.max_probes) break;
    for (const size_t site : group) singles.push_back({site});
  }
  probe_groups(model, evaluator, request, singles, errors);
  return errors;
}

}  // namespace onnxtune
