#include "tune/explore.h"

#include "eval/probes.h"
#include "formats/defaults.h"
#include "graph/save.h"
#include "quant/device.h"
#include "tasks/signals.h"
#include "tune/size_front.h"
#include "tune/speed_front.h"

namespace onnxtune::tuning {
namespace {

/// A plan that uses this many budgets on its first samples gets no more.
constexpr double kHopeless = 3;
/// A smaller search split is run whole.
constexpr size_t kMinThinnedSplit = 150;
/// Each has many tokens, so these give a rough idea of a plan.
constexpr size_t kFirstTexts = 6;
constexpr size_t kFirstTranscripts = 20;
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
  const eval::Candidate candidate = evaluator.candidate(model.build_files(plan));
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

Extremes explore(const formats::Prepared& model, const eval::Evaluator& evaluator,
                 const eval::Timer& timer, const Sensitivity& sensitivity, const Goal& goal,
                 std::vector<Point>& points) {
  const eval::Subsample subsample = search_subsample(model.network, evaluator, goal.criteria);
  const eval::Subsample glance = subsample.first_look_only();
  const auto try_front = [&](const Front& front, Origin origin, std::span<const double> targets) {
    search_front(front, targets, goal.criteria.growth(), [&](size_t proposal, double target) {
      const quant::Plan plan = as_placed(model.network, front[proposal].plan);
      const auto known = std::ranges::find(points, plan, &Point::plan);
      if (known != points.end()) return known->budget_use;
      // Unless proof is asked for, a plan for a safer target is only a reserve.
      const bool reserve = target != targets.back() && goal.criteria.allows_first_look();
      Point& point =
          points.emplace_back(measure_point(model, evaluator, plan, reserve ? glance : subsample,
                                            goal.criteria, text("trying plan {}", points.size())));
      point.origin = origin;
      return point.budget_use;
    });
  };

  if (goal.wants(Pick::kSmallest) || goal.wants(Pick::kBalanced)) {
    const size_t plain = std::min(
        goal.float_bytes, model.files.empty() ? serialized_size(model.network.model) : SIZE_MAX);
    const auto limit = static_cast<size_t>(static_cast<double>(plain) * (1 - kMinSaving));
    try_front(size_front(model, sensitivity, limit), Origin::kSizeFront, kTargets);
  }
  const SpeedFronts fronts =
      goal.needs_speed() ? speed_fronts(model, evaluator, timer, sensitivity) : SpeedFronts();
  if (goal.wants(Pick::kFastest) || goal.wants(Pick::kBalanced)) {
    // The float model is the safest plan for speed, so the safest target needs none of its own.
    for (const Front& front : fronts.predicted)
      try_front(front, Origin::kSpeedFront, std::span(kTargets).subspan(1));

    // On a busy machine, noise can mislead the model of time, so a plain plan competes too.
    for (const Front& front : fronts.timed)
      try_front(front, Origin::kSpeedFront, std::span(kTargets).last(1));
    evaluator.executor().begin_stage("timing plans", points.size() - 1);
    for (Point& point : std::span(points).subspan(1)) {
      point.latency = timer.time(model.build_files(point.plan));
      evaluator.executor().step();
    }
  }
  if (!goal.wants(Pick::kBest)) return {};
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
  return explore_limits(model, timer, sensitivity, goal, fronts, measure);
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
      point.latency = timer.time(model.build_files(point.plan));
  }
}

}  // namespace onnxtune::tuning
