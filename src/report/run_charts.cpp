#include <algorithm>
#include <functional>

#include "base/text.h"
#include "report/number_text.h"
#include "report/run_figures.h"
#include "report/style.h"

namespace onnxtune::reporting {
namespace {

using Scale = Axis::Scale;
using Kind = Series::Kind;

Axis axis_for(const RunView& run, Objective objective) {
  if (objective == Objective::kSize) return {"size, against float", Scale::kLog, "x"};
  // Without that reach, the noise of timing would fill the chart.
  if (objective == Objective::kLatency)
    return {latency_word(run) + ", against float", Scale::kLinear, "x", {0.8, 1.1}};
  return run.ours ? Axis{"share of the budget, in search", Scale::kLog, "%"}
                  : Axis{"dissimilarity", Scale::kFromZero};
}

std::optional<double> value_for(const RunView& run, const PointView& point, Objective objective) {
  if (objective == Objective::kSize) return point.bytes / run.float_bytes;
  return objective == Objective::kLatency ? point.latency : point.shown_error;
}

Mark point_mark(const RunView& run, size_t index, double x, double y) {
  std::string tip = text("{}: {}", point_name(run, index), point_text(run, index));
  if (run.ours) tip += ". " + run.ours->points[index].command;
  return {x, y, tip, index};
}

/// The lower left edge of the marks.
Series staircase(const Chart& chart) {
  std::vector<Mark> marks;
  for (const Series& series : chart.series) {
    if (series.style != "other") marks.append_range(series.marks);
  }
  std::ranges::sort(marks, {}, [](const Mark& mark) { return std::pair(mark.x, mark.y); });
  Series stairs{.style = "front", .kind = Kind::kStairs};
  for (const Mark& mark : marks) {
    if (stairs.marks.empty() || mark.y < stairs.marks.back().y)
      stairs.marks.push_back({mark.x, mark.y});
  }
  return stairs;
}

Chart front_chart(const RunView& run, Objective up, Objective across) {
  Chart chart{.file = text("{}-{}", to_string(up), to_string(across)),
              .title = text("{} against {}", up == Objective::kError ? "Error" : "Size",
                            across == Objective::kLatency ? latency_word(run)
                                                          : std::string(to_string(across))),
              .x = axis_for(run, across),
              .y = axis_for(run, up),
              .series = {{"dominated", "other"},
                         {"on the front", "front"},
                         {"float", "float"},
                         {run.ours ? "picked" : "top three", "pick"}}};
  if (run.ours && up == Objective::kError) chart.rule = {100, "budget"};
  for (size_t i = 0; i < run.points.size(); ++i) {
    const auto x = value_for(run, run.points[i], across);
    const auto y = value_for(run, run.points[i], up);
    if (!x || !y) continue;
    Mark mark = point_mark(run, i, *x, *y);
    std::vector<std::string> labels = run.points[i].picks;
    if (!run.ours && std::ranges::contains(run.top, i)) labels = {point_name(run, i)};
    size_t series = labels.empty() ? static_cast<size_t>(run.front[i]) : 3;
    if (run.ours && i == 0) {
      series = 2;
      labels = {"float"};
    }
    mark.label = join(labels);
    chart.series[series].marks.push_back(std::move(mark));
  }
  if (chart.empty()) return chart;
  if (!run.ours)
    chart.series[2].marks.push_back(
        {1, up == Objective::kError ? 0.0 : 1.0, "float", std::nullopt, "float"});
  chart.series.insert(chart.series.begin(), staircase(chart));
  return chart;
}

std::vector<Chart> without_empty(std::vector<Chart> charts) {
  std::erase_if(charts, [](const Chart& chart) { return chart.empty(); });
  return charts;
}

}  // namespace

std::string point_name(const RunView& run, size_t point) {
  if (const auto step = run.points.at(point).step) return text("step {}", *step);
  return point == 0 ? "float" : text("plan {}", point);
}

std::string point_text(const RunView& run, size_t index) {
  const PointView& point = run.points.at(index);
  return text("{} ({}), {}{}", size_text(point.bytes), ratio_text(point.bytes / run.float_bytes),
              point.latency ? text("{} {}, ", latency_word(run), ratio_text(*point.latency)) : "",
              run.ours ? text("{:.1f}% of the budget in search", point.shown_error)
                       : text("dissimilarity {}", three_digits(point.shown_error)));
}

std::string top_text(const RunView& run) {
  std::vector<std::string> names;
  for (const size_t point : run.top) names.push_back(point_name(run, point));
  return join(names);
}

std::vector<Chart> front_charts(const RunView& run) {
  std::vector<Objective> axes = run.objectives;
  if (axes.size() < 2) axes = {Objective::kError, Objective::kSize, Objective::kLatency};
  std::vector<Chart> charts;
  for (size_t i = 1; i < axes.size(); ++i) charts.push_back(front_chart(run, axes[0], axes[i]));
  return without_empty(std::move(charts));
}

std::vector<Chart> step_charts(const RunView& run) {
  const auto by_step = [&](const std::string& name, Axis y, std::optional<Chart::Rule> rule,
                           const std::function<std::optional<double>(size_t)>& value) {
    Chart chart{"steps-" + name,
                text("Each step's {}", name),
                {"step", Scale::kWholeNumbers},
                std::move(y),
                {{.style = "front", .kind = Kind::kLine}},
                std::move(rule),
                270};
    for (size_t i = 0; i < run.points.size(); ++i) {
      const auto step = run.points[i].step;
      if (const auto height = value(i); step && height)
        chart.series[0].marks.push_back(point_mark(run, i, static_cast<double>(*step), *height));
    }
    return chart;
  };
  const double float_ms = run.float_ms.value_or(1);
  return without_empty(
      {by_step("error", axis_for(run, Objective::kError),
               run.ours ? std::optional(Chart::Rule{100, "budget"}) : std::nullopt,
               [&](size_t i) { return run.points[i].shown_error; }),
       by_step("size", {"MB", Scale::kFromZero}, Chart::Rule{run.float_bytes / 1e6, "float"},
               [&](size_t i) { return run.points[i].bytes / 1e6; }),
       by_step("latency", {run.float_ms ? "ms" : latency_word(run), Scale::kFromZero},
               Chart::Rule{float_ms, "float"},
               [&](size_t i) {
                 return run.points[i].latency.transform(
                     [&](double ratio) { return ratio * float_ms; });
               }),
       by_step(
           "dissimilarity", {"dissimilarity, in search", Scale::kFromZero}, std::nullopt,
           [&](size_t i) { return run.ours ? run.ours->points[i].dissimilarity : std::nullopt; })});
}

std::vector<Chart> layer_charts(const TuneResult& run, const std::string& pick) {
  const auto blank = [&](std::string_view name, const std::string& title, const Axis& y) {
    return Chart{.file = text("{}-{}", pick, name),
                 .title = title,
                 .x = {"layer", Scale::kWholeNumbers},
                 .y = y,
                 .height = 250};
  };
  Chart bytes = blank("bytes", "Size of each layer", {"kB", Scale::kFromZero});
  Chart time = blank("time", "Time of each layer", {"ms", Scale::kFromZero});
  Chart sensitivity = blank("sensitivity", "Output error that each layer causes alone",
                            {run.error_kind == results::ErrorKind::kNoise      ? "noise over signal"
                             : run.error_kind == results::ErrorKind::kBoxError ? "box error"
                                                                               : "KL divergence",
                             Scale::kLog});
  Chart errors = blank("errors", "Signal to noise; lower is worse", {"dB", Scale::kFromZero});

  const std::vector<results::PickedLayer>& layers = run.picks[pick].layers;
  for (size_t i = 0; i < layers.size(); ++i) {
    const results::PickedLayer& layer = layers[i];
    const auto add = [&](Chart& chart, const std::string& name, const std::string& style, Kind kind,
                         double y, const std::string& shown) {
      chart.series_named(name, style, kind)
          .marks.push_back({static_cast<double>(i), y,
                            text("{} ({}): {}", run.layers[i].name, layer.format, shown)});
    };
    const auto add_bar = [&](Chart& chart, double y, const std::string& shown) {
      add(chart, layer.format, format_style(layer.format), Kind::kBars, y, shown);
    };
    // An exact result would flatten the rest of the line.
    const auto add_noise = [&](const std::string& name, std::optional<double> db) {
      if (db && *db < 120) add(errors, name, name, Kind::kLine, *db, layer_decibels(*db) + " dB");
    };
    add_bar(bytes, static_cast<double>(layer.bytes) / 1000, byte_count(layer.bytes));
    if (layer.ms) add_bar(time, *layer.ms, duration_text(*layer.ms));
    if (layer.sensitivity && *layer.sensitivity > 0)
      add_bar(sensitivity, *layer.sensitivity, layer_error_text(*layer.sensitivity));
    add_noise("weight", layer.weight_db);
    add_noise("local", layer.local_db);
    add_noise("accumulated", layer.accumulated_db);
  }
  return without_empty({bytes, time, sensitivity, errors});
}

}  // namespace onnxtune::reporting
