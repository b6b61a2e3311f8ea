#include "tune/site_probes.h"

#include <ranges>

#include "base/indices.h"
#include "eval/probes.h"

namespace onnxtune::tuning {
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

void probe_groups(const quant::Network& network, const eval::Evaluator& evaluator,
                  const ProbeRequest& request, const std::vector<Group>& groups,
                  std::vector<double>& errors) {
  if (groups.empty()) return;
  std::vector<eval::Probe> probes;
  for (const Group& group : groups) {
    probes.push_back({request.sites[group.front()].position,
                      [&request, &group] { return request.build(group); }});
    std::vector<size_t>& changed = probes.back().changed;
    for (const size_t site : group) {
      const std::vector<size_t>& own = request.sites[site].changed;
      changed.insert(changed.end(), own.begin(), own.end());
    }
    if (std::ranges::any_of(group,
                            [&](size_t site) { return request.sites[site].changed.empty(); }))
      changed.clear();
  }
  evaluator.executor().begin_stage(request.stage, probes.size());
  std::vector<eval::ProbeResult> results =
      run_probes(network, probes, request.samples, *request.metric, evaluator);
  const data::Samples& all = evaluator.splits().search;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (request.sites[groups[i].front()].in_branch && results[i].total_noise <= 1e-12 &&
        request.samples.size() < all.size() && !network.generates) {
      evaluator.executor().begin_stage("probing a rare branch", all.size());
      results[i] = eval::summarise(evaluator.score(evaluator.candidate(probes[i].build()), all),
                                   *request.metric);
    }
    for (const size_t site : groups[i])
      errors[site] = results[i].error / static_cast<double>(groups[i].size());
  }
}

}  // namespace

std::vector<size_t> changed_nodes(const quant::Network& network, size_t layer, Format format) {
  const bool spreads = quant::is_static(format) || info_of(format).arithmetic == Arithmetic::kHalf;
  return spreads ? std::vector<size_t>() : network.layers[layer].readers;
}

std::span<const size_t> affordable_samples(const formats::Prepared& model,
                                           std::span<const size_t> samples) {
  constexpr double kMultiplies = 3e11;
  constexpr double kTextMultiplies = 1e13;
  double per_sample = 1;
  for (const double multiplies : model.encodings.workload.multiplies) per_sample += multiplies;
  const double all_probes = per_sample * static_cast<double>(model.space.size());
  // Each token is an answer of its own, so a few texts do.
  const double affordable = model.network.generates
                                ? std::clamp(kTextMultiplies / all_probes, 2.0, 16.0)
                                : std::clamp(kMultiplies / all_probes, 16.0, 96.0);
  return samples.first(std::min(samples.size(), static_cast<size_t>(affordable)));
}

std::optional<data::Samples> search_by_margin(const quant::Network& network,
                                              const eval::Evaluator& evaluator,
                                              const tasks::Metric& metric) {
  if (network.has_branches()) return std::nullopt;
  data::Samples samples = evaluator.splits().search;
  const auto margin_of = [&](const tasks::Score& score) {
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

std::vector<double> probe_sites(const quant::Network& network, const eval::Evaluator& evaluator,
                                const ProbeRequest& request) {
  const size_t count = request.sites.size();
  const size_t first_round = request.max_probes * 2 / 3;
  const size_t size = count <= request.max_probes ? 1 : (count + first_round - 1) / first_round;
  std::vector<Group> groups = group_neighbours(request.sites, size);
  std::vector<double> errors(count);
  probe_groups(network, evaluator, request, groups, errors);

  std::ranges::stable_sort(groups, std::greater(),
                           [&](const Group& group) { return errors[group.front()]; });
  std::vector<Group> singles;
  for (const Group& group : groups) {
    if (group.size() == 1) continue;
    if (singles.size() + first_round >= request.max_probes) break;
    for (const size_t site : group) singles.push_back({site});
  }
  probe_groups(network, evaluator, request, singles, errors);
  return errors;
}

}  // namespace onnxtune::tuning
