#include "report/run_view.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "report/comparison.h"
#include "stats/pareto.h"

namespace onnxtune::reporting {
namespace {

constexpr size_t kTopCount = 3;

}  // namespace

double significant_ratio(const results::Latency& latency) {
  const double ratio = latency.ratio;
  const double spread = (latency.q3 - latency.q1) / 2;
  return (ratio < 0.97 && ratio + spread < 1) || (ratio > 1.03 && ratio - spread > 1) ? ratio : 1;
}

bool is_modelled(const TuneResult& run) {
  const auto has_it = [](const results::Build& one) {
    return one.latency && one.latency->modelled;
  };
  return std::ranges::any_of(run.points, has_it) ||
         std::ranges::any_of(std::views::values(run.picks), has_it);
}

std::string latency_word(const TuneResult& run) {
  return is_modelled(run) ? "modelled cost" : "latency";
}
std::string latency_word(const RunView& run) {
  return run.ours ? latency_word(*run.ours) : "latency";
}

RunView view_run(TuneResult result, std::vector<Objective> objectives) {
  RunView run{.name = model_name(result.model),
              .float_bytes = static_cast<double>(result.model.bytes)};
  for (const results::Point& stored : result.points) {
    PointView& point = run.points.emplace_back(stored.error, 100 * stored.budget_use,
                                               static_cast<double>(stored.bytes));
    if (stored.step) point.step = stored.step->index;
    if (!stored.latency) continue;
    point.latency = stored.latency->ratio;
    point.compared_latency = significant_ratio(*stored.latency);
    run.float_ms = stored.latency->float_ms;
  }
  const std::vector<ShippedPick> picks = shipped_picks(result);
  for (const auto& [name, pick] : picks) {
    const size_t index = pick.point.value_or(0);
    if (index == 0) continue;
    PointView& point = run.points[index];
    point.picks.push_back(name);
    point.bytes = static_cast<double>(pick.bytes);
    const std::optional<results::Latency> timed = pick.latency;
    if (!timed) continue;
    point.latency = timed->ratio;
    point.compared_latency = significant_ratio(*timed);
  }
  if (!picks.empty()) {
    if (const auto& timed = picks.front().model.latency) run.float_ms = timed->float_ms;
  }
  if (is_modelled(result)) run.float_ms.reset();
  if (!run.points.empty()) run.points.front().latency = 1;
  run.ours = std::make_shared<const TuneResult>(std::move(result));
  return with_front(std::move(run), std::move(objectives));
}

RunView with_front(RunView run, std::vector<Objective> objectives) {
  if (run.points.empty() || !(run.float_bytes > 0)) throw input_error("holds no measured model");

  if (objectives.empty()) objectives = {Objective::kError, Objective::kSize, Objective::kLatency};
  std::ranges::sort(objectives);
  objectives.erase(std::ranges::unique(objectives).begin(), objectives.end());
  std::vector<stats::Objectives> values;
  for (const PointView& point : run.points) {
    const std::array all{point.error, point.bytes, point.compared_latency};
    const auto is_sane = [](double value) { return std::abs(value) < 1e100; };
    if (!std::ranges::all_of(all, is_sane) || !is_sane(point.shown_error) ||
        !is_sane(point.latency.value_or(1)) || !is_sane(run.float_ms.value_or(1)))
      throw input_error("holds a figure that is out of range");
    values.emplace_back();
    for (const Objective axis : objectives) values.back().push_back(all[std::to_underlying(axis)]);
  }
  run.objectives = std::move(objectives);
  run.front = stats::non_dominated(values);
  run.top = stats::top_points(values, kTopCount);
  return run;
}

}  // namespace onnxtune::reporting
