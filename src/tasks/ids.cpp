#include "tasks/ids.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tasks/flips.h"

// The metric of outputs that are only equal or not.

namespace onnxtune::tasks {
namespace {

/// For rows of distinct ids, as TopK gives them: near ties swap places, so only the first place and
/// the set count. Nothing if a row repeats an id, as a map of classes does.
std::optional<double> changed_rankings(std::span<const long double> expected,
                                       std::span<const long double> got, size_t length) {
  double changed = 0;
  for (size_t start = 0; start < expected.size(); start += length) {
    std::set<long double> ids(std::from_range, expected.subspan(start, length));
    if (ids.size() < length) return std::nullopt;
    for (const long double id : got.subspan(start, length)) ids.erase(id);
    changed += static_cast<double>(expected[start] == got[start] ? ids.size() : length);
  }
  return changed / static_cast<double>(expected.size());
}

double changed_share(const Tensor& reference, const Tensor& actual) {
  if (reference.shape() != actual.shape() || reference.type() != actual.type()) return 1;
  if (reference.bytes() == actual.bytes()) return 0;
  const auto share = [](const auto& expected, const auto& got) {
    size_t changed = 0;
    for (size_t i = 0; i < expected.size(); ++i) changed += expected[i] == got[i] ? 0 : 1;
    return static_cast<double>(changed) / static_cast<double>(expected.size());
  };
  if (reference.type() == DataType::kString)
    return share(strings_of(reference), strings_of(actual));
  const std::vector<long double> expected = numbers_of(reference);
  const std::vector<long double> got = numbers_of(actual);
  const size_t length = reference.rank() > 1 ? reference.shape().back() : 1;
  return changed_rankings(expected, got, length).value_or(share(expected, got));
}

/// The share of the values that are unchanged, in the worst output of ids.
struct IdAgreement : Metric {
  IdAgreement()
      : Metric({"id_agreement", "ids unchanged", Unit::kShare},
               {.coverage = Coverage::kAnswers, .growth = 0.5}) {}

  bool applies(const Task& task) const override { return !task.ids.empty(); }

  Stats observe(const Observation& seen) const override {
    if (!seen.task.expects_equality) return Stats().add(changed_ids(seen));
    const bool same = std::ranges::all_of(seen.task.ids, [&](size_t id) {
      const auto [ones, matches] =
          as_matches(seen.matched.reference.at(id), seen.matched.outputs.at(id));
      return ones.shape() == matches.shape() && ones.bytes() == matches.bytes();
    });
    return Stats().add<double>({same ? 0.0 : 1.0});
  }

  static double worst_change(StatsList stats) {
    double worst = 0;
    for (size_t output = 0; output < stats[0]->rows<double>().size(); ++output) {
      double changed = 0;
      for (const Stats* sample : stats) changed += sample->rows<double>()[output];
      worst = std::max(worst, changed / static_cast<double>(stats.size()));
    }
    return worst;
  }

  double reduce(StatsList stats) const override { return 1 - worst_change(stats); }

  /// A sample counts as one trial, however many ids it has, since they change together.
  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    const double share = reduce(stats);
    const double unchanged = share * static_cast<double>(stats.size());
    const auto bounds = [&](double whole) {
      return stats::proportion_interval(static_cast<size_t>(whole), stats.size(), confidence);
    };
    return stats::Interval{share, bounds(std::floor(unchanged + 1e-9)).low,
                           bounds(std::ceil(std::max(unchanged - 1e-9, 0.0))).high};
  }

  double forecast(StatsList stats, const Outlook& outlook) const override {
    return share_used(worst_change(stats),
                      safe_flip_rate(1 - outlook.limit, outlook.confidence, outlook.held_out));
  }

  size_t samples_needed(double limit, double confidence,
                        const SampleCount& /*seen*/) const override {
    return stats::flawless_trials_needed(1 - limit, confidence);
  }
};

const Metrics::Add<IdAgreement> id_metric(MetricId::kIdAgreement);

}  // namespace

std::pair<Tensor, Tensor> as_matches(const Tensor& reference, const Tensor& actual) {
  const std::vector<long double> expected = numbers_of(reference);
  const std::vector<long double> got = numbers_of(actual);
  std::vector<uint8_t> same(got.size());
  for (size_t i = 0; i < std::min(got.size(), expected.size()); ++i)
    same[i] = got[i] == expected[i] ? 1 : 0;
  return {{reference.shape(), std::vector<uint8_t>(expected.size(), 1)},
          {actual.shape(), std::move(same)}};
}

std::vector<double> changed_ids(const Observation& seen) {
  std::vector<double> changed;
  for (const size_t output : seen.task.ids)
    changed.push_back(
        changed_share(seen.matched.reference.at(output), seen.matched.outputs.at(output)));
  return changed;
}

}  // namespace onnxtune::tasks
