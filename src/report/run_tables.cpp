#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/budget_text.h"
#include "report/comparison.h"
#include "report/number_text.h"
#include "report/run_figures.h"
#include "report/style.h"

namespace onnxtune::reporting {
namespace {

Cell bytes_cell(size_t bytes) { return {bytes, byte_count(bytes)}; }
std::string plain_percent(double share) { return text("{:.1f}%", 100 * share); }

}  // namespace

std::string layer_error_text(double error) { return error == 0 ? "0" : text("{:.1e}", error); }

std::string layer_decibels(double db) {
  return db >= results::kExactDb ? "exact" : text("{:.1f}", db);
}

Markup format_badge(const std::string& format) {
  return tag("span", {{"class", "format " + format_style(format)}}, format);
}

DataTable points_table(const RunView& run) {
  return table_of(run.points, [&](const PointView& point, size_t i) -> Entries {
    const results::Point* own = run.ours ? &run.ours->points[i] : nullptr;
    const auto rank = static_cast<size_t>(std::ranges::find(run.top, i) - run.top.begin());
    return {
        {"point", "Point", count_cell(i)},
        {"step", "Step", count_cell(point.step)},
        {"bytes", "Size", bytes_cell(std::llround(std::clamp(point.bytes, 0.0, 1e18)))},
        {"size_ratio", "Against float", number_cell(point.bytes / run.float_bytes, ratio_text)},
        {"latency_ratio", run.float_ms ? "Latency" : "Modelled cost",
         number_cell(point.latency, ratio_text)},
        {"error", "", number_cell(point.error)},
        {"budget_use", "Budget used in search",
         own ? number_cell(own->budget_use, plain_percent) : Cell()},
        {"agreement", "Agreement in search",
         own ? number_cell(own->agreement, plain_percent) : Cell()},
        {"dissimilarity", own ? "Dissimilarity in search" : "Dissimilarity",
         number_cell(own ? own->dissimilarity : point.error)},
        {"samples", "Samples run", own ? count_cell(own->samples) : Cell()},
        {"restored", "Returned to float", note_cell(own && own->step ? own->step->restored : "")},
        {"on_front", "Front", yes_no_cell(run.front[i])},
        {"top", "Top", rank < run.top.size() ? count_cell(rank + 1) : Cell()},
        {"picks", "Picked as", note_cell(join(point.picks))},
        {"command", "", own ? text_cell(own->command) : Cell()},
        {"measured_on", "", note_cell(own ? "search" : "")}};
  });
}

DataTable picks_table(const TuneResult& run) {
  std::vector<std::string> names;
  std::vector<std::string> metrics{"agreement", "accuracy_drop", "sqnr_db", "cosine",
                                   "own_score_drop"};
  for (const auto& [name, pick] : shipped_picks(run)) {
    names.push_back(name);
    const std::optional<results::Fidelity>& measured = pick.fidelity;
    if (names.size() > 1 || !measured) continue;
    for (const MetricInfo& info : further_metrics(*measured)) metrics.push_back(info.name);
  }
  if (names.empty()) return {};
  const auto float_ms =
      is_modelled(run) ? std::nullopt
                       : member_of(run.picks[names.front()].latency, &results::Latency::float_ms);
  return table_of(names, [&](const std::string& name, size_t /*index*/) {
    const results::PickedModel& pick = run.picks[name];
    const results::Fidelity fidelity = pick.fidelity.value_or(results::Fidelity());
    Entries row{
        {"pick", "", text_cell(name)},
        {"verdict", "", word_cell(pick.verdict)},
        {"point", "", count_cell(pick.point)},
        {"bytes", "", count_cell(pick.bytes)},
        {"size_ratio", "", number_cell(pick.size_ratio)},
        {"latency_ratio", "", number_cell(member_of(pick.latency, &results::Latency::ratio))},
        {"float_ms", "", number_cell(float_ms)},
        {"samples", "", count_cell(fidelity.samples)},
        {"accuracy", "", number_cell(fidelity.number("accuracy"))},
        {"dissimilarity", "", number_cell(fidelity.number("dissimilarity"))}};
    for (const std::string& metric : metrics)
      row.append_range(interval_entries(metric, "", figure_named(fidelity, metric)));
    return row;
  });
}

DataTable pick_layers_table(const TuneResult& run, const results::PickedModel& pick) {
  return table_of(pick.layers, [&](const results::PickedLayer& layer, size_t i) -> Entries {
    const TuneResult::Layer original = entry_at(run.layers, i);
    return {{"index", "#", count_cell(i)},
            {"layer", "Layer", text_cell(original.name)},
            {"op", "Operator", text_cell(original.op)},
            {"format", "Format", {layer.format, format_badge(layer.format)}},
            {"bytes", "Size", bytes_cell(layer.bytes)},
            {"float_bytes", "", bytes_cell(original.weight_bytes)},
            {"ms", "Time", number_cell(layer.ms, duration_text)},
            {"float_ms", "In float", number_cell(original.float_ms, duration_text)},
            {"sensitivity", "Sensitivity", number_cell(layer.sensitivity, layer_error_text)},
            {"weight_db", "Weight dB", number_cell(layer.weight_db, layer_decibels)},
            {"local_db", "Local dB", number_cell(layer.local_db, layer_decibels)},
            {"accumulated_db", "Accumulated dB", number_cell(layer.accumulated_db, layer_decibels)},
            {"why_float", "Why in float", note_cell(layer.why_float)}};
  });
}

DataTable samples_table(const results::PickedModel& pick) {
  return table_of(pick.changed_samples, [](const results::ChangedSample& sample, size_t /*index*/) {
    return sample_entries(sample, "float_class");
  });
}

}  // namespace onnxtune::reporting
