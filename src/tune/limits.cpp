#include "tune/limits.h"

#include "base/indices.h"
#include "tune/cost_model.h"
#include "tune/size_front.h"

namespace onnxtune::tuning {
namespace {

constexpr int kMostTimedPlans = 8;
/// The reserve, for when a careful timing finds the first choice too slow, is faster by this much.
constexpr double kReserveLead = 0.95;

/// The most exact plan of a front that fits. Its costs are only about its sizes.
std::optional<Proposal> first_that_fits(const formats::Prepared& model, const Front& front,
                                        const Goal& goal) {
  const auto found = std::ranges::partition_point(
      front, [&](const Proposal& proposal) { return !goal.fits(model.bytes(proposal.plan)); });
  return found == front.end() ? std::nullopt : std::optional(*found);
}

/// Keeps the layers that decide a plan's time, and stores the others as exactly as its size allows.
std::optional<Proposal> fitted(const formats::Prepared& model, const Sensitivity& sensitivity,
                               const Proposal& fast, const Goal& goal) {
  if (!goal.max_bytes) return fast;
  const Front stored = storage_front(model, sensitivity, fast.plan);
  if (!goal.fits(model.bytes(stored.back().plan))) return std::nullopt;
  return first_that_fits(model, stored, goal).transform([&](const Proposal& fit) {
    return Proposal{fit.plan, fast.cost, sensitivity.predict(model.network, fit.plan)};
  });
}

}  // namespace

Extremes explore_limits(
    const formats::Prepared& model, const eval::Timer& timer, const Sensitivity& sensitivity,
    const Goal& goal, const SpeedFronts& fronts,
    const std::function<void(const quant::Plan&, std::optional<eval::Latency>)>& measure) {
  const Front by_size = size_front(model, sensitivity, SIZE_MAX);
  Extremes extremes{.bytes = model.bytes(by_size.back().plan)};
  const std::optional<Proposal> small = first_that_fits(model, by_size, goal);
  if (!small) return extremes;
  if (!goal.max_latency) {
    measure(small->plan, std::nullopt);
    return extremes;
  }

  const auto time = [&](const quant::Plan& plan) {
    const eval::Latency latency = latency_of(model, timer, plan);
    if (!extremes.latency || latency.ratio < extremes.latency->ratio) extremes.latency = latency;
    return latency;
  };
  const eval::Latency of_small = time(small->plan);
  double limit = goal.latency_limit(of_small.float_seconds);
  // One plan that is well within the limit is enough; one that is near it needs a reserve.
  int wanted = 2;
  const auto consider = [&](const quant::Plan& plan, const eval::Latency& latency) {
    if (latency.ratio > limit) return;
    measure(plan, latency);
    wanted -= latency.ratio < kReserveLead * kReserveLead * limit ? 2 : 1;
    limit = kReserveLead * latency.ratio;
  };
  consider(small->plan, of_small);

  std::vector<Proposal> all(std::from_range, std::views::join(fronts.predicted));
  const Front by_speed = make_front(std::move(all));
  double correction = 1;  // Of the last timing, over what was predicted.
  int tries = 0;
  for (const Proposal& fast : by_speed) {
    if (wanted <= 0 || tries == kMostTimedPlans) break;
    if (fast.cost * correction > limit && &fast != &by_speed.back()) continue;
    const std::optional<Proposal> fit = fitted(model, sensitivity, fast, goal);
    if (!fit) continue;
    ++tries;
    const eval::Latency latency = time(fit->plan);
    correction = latency.ratio / fast.cost;
    consider(fit->plan, latency);
  }
  return extremes;
}

std::vector<size_t> best_within_limits(std::span<const Point> points, const Goal& goal) {
  std::vector<size_t> within = indices(points.size());
  std::erase_if(within, [&](size_t i) {
    const std::optional<eval::Latency>& latency = points[i].latency;
    const bool is_fast = !goal.max_latency ||
                         (latency && latency->ratio <= goal.latency_limit(latency->float_seconds));
    return !is_fast || !goal.fits(points[i].bytes);
  });
  std::ranges::stable_sort(within, {}, [&](size_t i) { return points[i].error; });
  if (within.empty()) return {};
  const auto ratio = [&](size_t i) { return points[i].latency.value_or(eval::Latency()).ratio; };
  const auto reserve = std::ranges::find_if(
      within, [&](size_t i) { return ratio(i) <= kReserveLead * ratio(within.front()); });
  if (!goal.max_latency || reserve == within.end()) return {within.front()};
  return {*reserve, within.front()};
}

}  // namespace onnxtune::tuning
