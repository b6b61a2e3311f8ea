#include "tune/explore.h"

#include "graph/save.h"
#include "quant/device.h"
#include "tasks/forecast.h"
#include "tune/size_ladder.h"
#include "tune/speed_ladder.h"

namespace onnxtune {
namespace {

/// A plan that uses this many budgets on its first samples gets no more.
constexpr double kHopeless = 3;
/// A smaller search split is run whole.
constexpr size_t kMinThinnedSplit = 150;
/// Less than this does not count as smaller.
constexpr double kMinSaving = 0.01;

Panel search_panel(const Workbench& bench, const Budget& budget) {
  const Samples& all = bench.splits().search;
  const bool by_margin = error_kind(budget, bench.evaluator) == ErrorKind::kDivergence &&
                         bench.evaluator.scoring().ids.empty();
  if (!by_margin || all.size() < kMinThinnedSplit) return Panel(all);
  const std::optional<Samples> ranked = bench.search_by_margin();
  return ranked ? Panel::of_close_calls(*ranked, calls_at_risk(budget, all.size())) : Panel(all);
}

}  // namespace

Point float_point(const Workbench& bench, const Goal& goal) {
  return {.plan = bench.network.uniform_plan(Format::kFp32),
          .bytes = goal.float_bytes,
          .tally = tally(bench.evaluator.float_scores(bench.splits().search)),
          .samples = bench.splits().search.size()};
}

Point measure_point(const Workbench& bench, const Plan& plan, const Panel& panel,
                    const Budget& budget, std::string_view stage) {
  const std::span<const size_t> samples = panel.samples();
  const size_t held_out = bench.splits().held_out.size();
  bench.context.executor.begin_stage(stage, samples.size());
  const Model model = bench.build(plan);
  const Candidate candidate = bench.candidate(model, 1);
  Scores measured = bench.score(candidate, samples.first(panel.first_look()));
  const bool settled = !bench.network.has_branches() && is_settled(measured, budget);
  if (bench.context.executor.deadline().stop_reason() == StopReason::kNone && !settled &&
      budget_use(panel.complete(measured), budget, held_out) <= kHopeless) {
    measured.append_range(bench.score(candidate, samples.subspan(measured.size())));
  }
  const Scores scores = panel.complete(measured);
  const Tally total = tally(scores);
  return {.plan = plan,
          .bytes = serialized_size(model),
          .error = error_of(total, error_kind(budget, bench.evaluator)),
          .budget_use = budget_use(scores, budget, held_out),
          .tally = total,
          .samples = measured.size()};
}

void explore(const Workbench& bench, const Sensitivity& sensitivity, const Goal& goal,
             std::vector<Point>& points) {
  // Flips, and most scores, follow the size of a shift in the outputs; errors follow its square.
  const double power = goal.budget.min_sqnr || goal.budget.min_cosine ? 1 : 0.5;
  const Panel panel = search_panel(bench, goal.budget);
  const Panel glance = panel.first_look_only();
  const auto try_ladder = [&](const Ladder& ladder, Origin origin,
                              std::span<const double> targets) {
    climb(ladder, targets, power, [&](size_t rung, double target) {
      const Plan plan = settled(bench.network, ladder[rung].plan);
      const auto known = std::ranges::find(points, plan, &Point::plan);
      if (known != points.end()) return known->budget_use;
      // Unless proof is asked for, a plan for a safer target is only a reserve.
      const bool reserve =
          target != targets.back() && !goal.budget.confidence && !goal.budget.own_score;
      Point& point =
          points.emplace_back(measure_point(bench, plan, reserve ? glance : panel, goal.budget,
                                            text("trying plan {}", points.size())));
      point.origin = origin;
      return point.budget_use;
    });
  };

  if (goal.needs_size()) {
    const size_t plain = std::min(goal.float_bytes, serialized_size(bench.network.model));
    const auto limit = static_cast<size_t>(static_cast<double>(plain) * (1 - kMinSaving));
    try_ladder(size_ladder(bench, sensitivity, limit), Origin::kSizeLadder, kTargets);
  }
  if (goal.needs_speed()) {
    // The float model is the safest plan for speed, so the safest target needs none of its own.
    const SpeedLadders ladders = speed_ladders(bench, sensitivity);
    try_ladder(ladders.predicted, Origin::kSpeedLadder, std::span(kTargets).subspan(1));
    try_ladder(ladders.dynamic, Origin::kSpeedLadder, std::span(kTargets).subspan(1));
    // On a busy machine, noise can mislead the model of time, so a plain plan competes too.
    try_ladder(ladders.timed, Origin::kSpeedLadder, std::span(kTargets).last(1));
    bench.context.executor.begin_stage("timing plans", points.size() - 1);
    for (Point& point : std::span(points).subspan(1)) {
      point.latency = bench.time(point.plan);
      bench.context.executor.step();
    }
  }
}

void salvage(const Workbench& bench, const Goal& goal, std::vector<Point>& points) {
  if (points.empty()) points.push_back(float_point(bench, goal));
  const auto is_safe = [](const Point& point) {
    return point.origin != Origin::kFloat && point.budget_use <= kSafeTarget;
  };
  const auto is_allowed = [&](Format format) { return bench.network.any_can_take(format); };
  // Where the safe formats fail, the bolder ones are not worth the wait.
  std::vector formats{Format::kW8, Format::kW16, Format::kFp16};
  if (std::ranges::none_of(formats, is_allowed))
    formats = {Format::kW10, Format::kInt8, Format::kInt8Dynamic, Format::kW6, Format::kW4};
  for (const Format format : formats) {
    const Plan plan = bench.network.uniform_plan(format);
    if (std::ranges::any_of(points, is_safe) || std::ranges::contains(points, plan, &Point::plan))
      continue;
    points.push_back(measure_point(bench, plan, Panel(bench.splits().search), goal.budget,
                                   text("trying {}", to_string(format))));
    points.back().origin = Origin::kSizeLadder;
  }
  for (Point& point : points) {
    if (is_safe(point) && goal.needs_speed() && !point.latency && computes_in_integers(point.plan))
      point.latency = bench.time(point.plan);
  }
}

}  // namespace onnxtune
