#include "tune/explore.h"

#include <cmath>

#include "base/cpu.h"
#include "eval/probes.h"
#include "formats/defaults.h"
#include "graph/save.h"
#include "quant/device.h"
#include "tasks/signals.h"
#include "tune/cost_model.h"
#include "tune/size_front.h"
#include "tune/speed_front.h"
#include "tune/vnni_gain.h"

namespace onnxtune::tuning {
namespace {

/// A plan that uses this many budgets on its first samples gets no more.
constexpr double kHopeless = 3;
/// A smaller search split is run whole.
constexpr size_t kMinThinnedSplit = 150;
/// Each has many tokens, so these give a rough idea of a plan.
constexpr size_t kFirstTexts = 6;
constexpr size_t kFirstTranscripts = 20;
/// Most budgets allow an error within a few times of this. The smallest plans are far beyond it,
/// where errors no longer add up, and so show little of the others.
constexpr double kFirstError = 0.005;
/// Less than this does not count as smaller.
constexpr double kMinSaving = 0.01;

eval::Subsample search_subsample(const quant::Network& network, const eval::Evaluator& evaluator,
                                 const tasks::Criteria& criteria) {
  const data::Samples& all = evaluator.splits().search;
  if (network.generates)
    return eval::Subsample(all, evaluator.task().continues_text ? kFirstTexts : kFirstTranscripts);
  const std::optional<size_t> close = criteria.calls_at_risk(all.size());
  if (!close || all.size() < kMinThinnedSplit) return eval::Subsample(all);
  const std::optional<data::Samples> ranked =
      search_by_margin(network, evaluator, criteria.ranking());
  return ranked ? eval::Subsample::of_close_calls(*ranked, *close) : eval::Subsample(all);
}

/// A forecast of flips rests on a few close calls, and the plan that looks best is often the one
/// that was lucky. Its error is far steadier, and all plans tell what that is worth.
class PooledForecasts {
 public:
  explicit PooledForecasts(double growth) : growth_(growth) {}

  /// Adds the last point, and revises the others of its origin.
  void add(std::span<Point> points) {
    const Point& last = points.back();
    own_[points.size() - 1] = last.budget_use;
    if (last.error > 0 && last.budget_use > 0.1 && last.budget_use < kHopeless) {
      const auto weight = static_cast<double>(last.samples);
      sum_ += weight * std::log(last.budget_use / std::pow(last.error, growth_));
      weights_ += weight;
    }
    for (const auto& [index, own] : own_) {
      if (points[index].origin != last.origin || weights_ == 0) continue;
      const double pooled = std::exp(sum_ / weights_) * std::pow(points[index].error, growth_);
      // Far above the rest, it is no bad luck.
      points[index].budget_use =
          own > 2 * pooled ? own : kOwnShare * own + (1 - kOwnShare) * pooled;
      if (quant::has_arithmetic(points[index].plan, Arithmetic::kStaticInteger))
        points[index].budget_use *= kClippedFlips;
    }
  }

 private:
  static constexpr double kOwnShare = 0.25;
  /// Fixed ranges clip a rare sample so hard that even a clear answer changes, and close calls do
  /// not show that. On SqueezeNet it adds about a fifth.
  static constexpr double kClippedFlips = 1.2;

  double growth_;
  std::map<size_t, double> own_;
  double sum_ = 0;
  double weights_ = 0;
};

/// Of the plans that are safely within the budget.
double best_latency(std::span<const Point> points) {
  double best = INFINITY;
  for (const Point& point : points) {
    if (point.latency && point.budget_use <= kSafeTarget)
      best = std::min(best, point.latency->ratio);
  }
  return best;
}

/// A plan that computes in float takes the float model's time.
void time_points(const formats::Prepared& model, const eval::Evaluator& evaluator,
                 const eval::Timer& timer, std::span<Point> points) {
  const auto needs_timing = [](const Point& point) {
    return !point.latency && std::ranges::any_of(point.plan, [](Format format) {
      return info_of(format).arithmetic != Arithmetic::kFloat;
    });
  };
  evaluator.executor().begin_stage("timing plans", std::ranges::count_if(points, needs_timing));
  for (Point& point : points) {
    if (!needs_timing(point)) continue;
    point.latency = latency_of(model, timer, point.plan);
    evaluator.executor().step();
  }
}

}  // namespace

Point float_point(const formats::Prepared& model, const eval::Evaluator& evaluator,
                  const Goal& goal) {
  return {
      .plan = model.network.float_plan(),
      .bytes = goal.float_bytes,
      .estimates = evaluator.scorer().estimates(evaluator.float_scores(evaluator.splits().search)),
      .samples = evaluator.splits().search.size()};
}

Point measure_point(const formats::Prepared& model, const eval::Evaluator& evaluator,
                    const quant::Plan& plan, const eval::Subsample& subsample,
                    const tasks::Criteria& criteria, std::string_view stage) {
  const std::span<const size_t> samples = subsample.samples();
  const size_t held_out = evaluator.splits().held_out.size();
  evaluator.executor().begin_stage(stage, samples.size());
  const eval::Candidate candidate = evaluator.candidate(model.build_trial(plan));
  const auto score = [&](std::span<const size_t> some) {
    return evaluator.batches_matter(plan) ? evaluator.score_in_batches(candidate, some)
                                          : evaluator.score(candidate, some);
  };
  tasks::Scores measured = score(samples.first(subsample.first_look()));
  const bool converged = !model.network.has_branches() && criteria.has_converged(measured);
  if (evaluator.executor().deadline().stop_reason() == exec::StopReason::kNone && !converged &&
      criteria.budget_use(subsample.complete(measured), held_out) <= kHopeless) {
    measured.append_range(score(samples.subspan(measured.size())));
  }
  const tasks::Scores scores = subsample.complete(measured);
  return {.plan = plan,
          .bytes = model.bytes(plan),
          .error = eval::summarise(scores, criteria.ranking()).error,
          .budget_use = criteria.budget_use(scores, held_out),
          .estimates = evaluator.scorer().estimates(scores),
          .reshaped = noise_of(scores).reshaped,
          .samples = measured.size()};
}

Outlooks explore(const formats::Prepared& model, const eval::Evaluator& evaluator,
                 const eval::Timer& timer, const Sensitivity& sensitivity, const Goal& goal,
                 std::vector<Point>& points) {
  const eval::Subsample subsample = search_subsample(model.network, evaluator, goal.criteria);
  const eval::Subsample glance = subsample.first_look_only();
  PooledForecasts pooled(goal.criteria.growth());
  const bool counts_flips =
      goal.criteria.calls_at_risk(evaluator.splits().search.size()).has_value();
  const auto try_front = [&](const Front& front, Origin origin, std::span<const double> targets) {
    const double first_error = origin == Origin::kSizeFront ? kFirstError : INFINITY;
    search_front(
        front, targets, goal.criteria.growth(), first_error, [&](size_t proposal, double target) {
          const quant::Plan plan = as_placed(model.network, front[proposal].plan);
          const auto known = std::ranges::find(points, plan, &Point::plan);
          if (known != points.end()) return known->budget_use;
          // Unless proof is asked for, a plan for a safer target is only a reserve.
          const bool reserve = target != targets.back() && goal.criteria.allows_first_look();
          Point& point = points.emplace_back(
              measure_point(model, evaluator, plan, reserve ? glance : subsample, goal.criteria,
                            text("trying plan {}", points.size())));
          point.origin = origin;
          if (counts_flips) pooled.add(points);
          return point.budget_use;
        });
  };

  if (goal.wants(Pick::kSmallest) || goal.wants(Pick::kBalanced)) {
    const size_t plain = std::min(
        goal.float_bytes, model.files.empty() ? serialized_size(model.network.model) : SIZE_MAX);
    const auto limit = static_cast<size_t>(static_cast<double>(plain) * (1 - kMinSaving));
    // The last reserve has the same share of the error, however the budget's use grows with that.
    std::array targets = kTargets;
    targets.front() = std::pow(targets.front(), 2 * goal.criteria.growth());
    try_front(size_front(model, sensitivity, limit), Origin::kSizeFront, targets);
  }
  const SpeedFronts fronts =
      goal.needs_speed() ? speed_fronts(model, evaluator, timer, sensitivity) : SpeedFronts();
  if (goal.wants(Pick::kFastest) || goal.wants(Pick::kBalanced)) {
    const auto try_for_speed = [&](Front front, std::span<const double> targets) {
      const double to_beat = best_latency(points);
      std::erase_if(front, [&](const Proposal& proposal) { return proposal.cost >= to_beat; });
      try_front(front, Origin::kSpeedFront, targets);
      time_points(model, evaluator, timer, points);
    };
    // The float model is the safest plan for speed, so the safest target needs none of its own.
    for (const Front& front : fronts.predicted)
      try_for_speed(front, std::span(kTargets).subspan(1));
    // On a busy machine, noise can mislead the model of time, so a plain plan competes too.
    for (const Front& front : fronts.timed) try_for_speed(front, std::span(kTargets).last(1));
  }
  Outlooks outlooks;
  if (goal.wants(Pick::kFastest) && evaluator.engines().deployed->traits().stock &&
      model.network.target->name == target::kDefaultTarget && instruction_sets().contains("vnni"))
    outlooks.vnni_gain = vnni_gain(model, sensitivity, fronts, points, goal.criteria.growth());
  if (!goal.wants(Pick::kBest)) return outlooks;
  const auto measure = [&](const quant::Plan& proposed, std::optional<eval::Latency> latency) {
    const quant::Plan plan = as_placed(model.network, proposed);
    auto point = std::ranges::find(points, plan, &Point::plan);
    if (point == points.end()) {
      points.push_back(measure_point(model, evaluator, plan,
                                     goal.limits_accuracy ? subsample : glance, goal.criteria,
                                     text("trying plan {}", points.size())));
      (point = points.end() - 1)->origin = Origin::kLimits;
    }
    if (latency) point->latency = latency;
  };
  outlooks.extremes = explore_limits(model, timer, sensitivity, goal, fronts, measure);
  return outlooks;
}

void salvage(const formats::Prepared& model, const eval::Evaluator& evaluator,
             const eval::Timer& timer, const Goal& goal, std::vector<Point>& points) {
  if (points.empty()) points.push_back(float_point(model, evaluator, goal));
  const auto is_safe = [](const Point& point) {
    return point.origin != Origin::kFloat && point.budget_use <= kSafeTarget;
  };
  // Where the safe formats fail, the bolder ones are not worth the wait.
  std::vector<Format> formats(std::from_range, formats::kHurriedFormats);
  if (std::ranges::none_of(formats,
                           [&](Format format) { return model.space.any_allows(format); })) {
    formats = quantized_formats();
    std::ranges::stable_sort(formats, std::greater(),
                             [](Format format) { return info_of(format).bits; });
  }
  for (const Format format : formats) {
    const quant::Plan plan = model.space.uniform_plan(format);
    if (std::ranges::any_of(points, is_safe) || std::ranges::contains(points, plan, &Point::plan))
      continue;
    points.push_back(measure_point(model, evaluator, plan,
                                   eval::Subsample(evaluator.splits().search), goal.criteria,
                                   text("trying {}", to_string(format))));
    points.back().origin = Origin::kSizeFront;
  }
  for (Point& point : points) {
    if (is_safe(point) && goal.needs_speed() && !point.latency &&
        quant::computes_in_integers(point.plan))
      point.latency = latency_of(model, timer, point.plan);
  }
}

}  // namespace onnxtune::tuning
