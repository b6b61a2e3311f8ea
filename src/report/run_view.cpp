#include "report/run_view.h"

#include <algorithm>

#include "eval/timing.h"
#include "report/records.h"
#include "stats/pareto.h"

namespace onnxtune {
namespace {

constexpr size_t kTopCount = 3;

bool is_seqto(const Json& json) {
  return json.contains("dissimilarities") && json.contains("size");
}

/// SeQTO writes sizes as "13.32 MB", in powers of 1,024.
double seqto_bytes(const std::string& size) {
  constexpr std::array<std::string_view, 4> kUnits{"B", "KB", "MB", "GB"};
  const size_t space = std::min(size.find(' '), size.size());
  const auto number = parse_number<double>(std::string_view(size).substr(0, space));
  const auto* unit = std::ranges::find(kUnits, trim(std::string_view(size).substr(space)));
  if (!number || unit == kUnits.end())
    throw input_error("has the size '{}', which is not like '3.43 MB'", size);
  return *number * std::pow(1024, unit - kUnits.begin());
}

RunView view_seqto(const Json& json, const fs::path& source) {
  RunView run{.name = as_stored(source.stem())};
  // Its files begin with the model's SHA-256.
  if (run.name.find('_') == 64 && run.name.size() > 65) run.name.erase(0, 65);
  run.float_bytes = seqto_bytes(json.at("size").at("original"));
  const Json& errors = json.at("dissimilarities");
  const Json& sizes = json.at("size").at("quantized");
  const Json seconds = json.value("/benchmarks/quantized"_json_pointer, Json::array());
  const double float_seconds = json.value("/benchmarks/original"_json_pointer, 0.0);
  if (sizes.size() != errors.size() || (!seconds.empty() && seconds.size() != errors.size())) {
    throw input_error("lists {} dissimilarities, {} sizes and {} times", errors.size(),
                      sizes.size(), seconds.size());
  }
  if (float_seconds > 0) run.float_ms = float_seconds * 1000;
  for (size_t i = 0; i < errors.size(); ++i) {
    PointView& point =
        run.points.emplace_back(errors.at(i), errors.at(i), seqto_bytes(sizes.at(i)));
    point.step = i;
    if (run.float_ms && !seconds.empty())
      point.latency = point.compared_latency = seconds.at(i).get<double>() / float_seconds;
  }
  return run;
}

RunView view_ours(const Json& json) {
  RunView run{.record = checked_document(json, kRunFormat, kRunVersion)};
  run.name = fs::path(json.at("model").at("path").get<std::string>()).filename();
  run.float_bytes = json.at("model").at("bytes");
  for (const Json& stored : json.at("points")) {
    PointView& point = run.points.emplace_back(
        stored.at("error"), 100 * stored.at("budget_use").get<double>(), stored.at("bytes"));
    if (const Json& step = stored.at("step"); !step.is_null())
      point.step = step.at("index").get<size_t>();
    const Json& latency = stored.at("latency");
    if (latency.is_null()) continue;
    point.latency = latency.at("ratio").get<double>();
    point.compared_latency =
        Latency{latency.at("ratio"), latency.at("q1"), latency.at("q3")}.significant_ratio();
    run.float_ms = latency.at("float_ms").get<double>();
  }
  for (const auto& entry : json.at("picks").items()) {
    const Json& pick = entry.value();
    if (pick.at("point").is_null()) continue;
    if (pick.at("point").get<size_t>() >= run.points.size())
      throw input_error("has a pick that is none of its points");
    PointView& point = run.points[pick.at("point")];
    point.picks.emplace_back(to_string(from_string<Pick>(entry.key())));
    if (!point.latency) point.latency = pick.at("latency").at("ratio").get<double>();
    run.float_ms = pick.at("latency").at("float_ms").get<double>();
  }
  if (!run.points.empty()) run.points.front().latency = 1;
  return run;
}

}  // namespace

bool is_run(const Json& json) {
  return is_seqto(json) || (json.contains("format") && json.at("format") == kRunFormat);
}

RunView view_run(const Json& json, const fs::path& source, std::vector<Objective> objectives) {
  if (!is_run(json)) throw input_error("is neither a run.json nor a result file of SeQTO");
  RunView run = is_seqto(json) ? view_seqto(json, source) : view_ours(json);
  if (run.points.empty() || !(run.float_bytes > 0)) throw input_error("holds no measured model");

  if (objectives.empty()) objectives = {Objective::kError, Objective::kSize, Objective::kLatency};
  std::ranges::sort(objectives);
  objectives.erase(std::ranges::unique(objectives).begin(), objectives.end());
  std::vector<Objectives> values;
  for (const PointView& point : run.points) {
    const std::array all{point.error, point.bytes, point.compared_latency};
    const auto is_sane = [](double value) { return std::abs(value) < 1e100; };
    if (!std::ranges::all_of(all, is_sane) || !is_sane(point.shown_error))
      throw input_error("holds a figure that is out of range");
    values.emplace_back();
    for (const Objective axis : objectives) values.back().push_back(all[std::to_underlying(axis)]);
  }
  run.objectives = std::move(objectives);
  run.front = non_dominated(values);
  run.top = top_points(values, kTopCount);
  return run;
}

}  // namespace onnxtune
