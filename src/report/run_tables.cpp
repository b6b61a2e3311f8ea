#include "report/run_tables.h"

#include <algorithm>

#include "report/comparison.h"
#include "report/fields.h"
#include "report/run_charts.h"
#include "tasks/fidelity.h"

namespace onnxtune {
namespace {

Cell count_cell(const Json& value) {
  return number_cell(value, [](double count) { return text("{:.0f}", count); });
}
Cell bytes_cell(const Json& value) { return {value, byte_count(value.get<size_t>())}; }
Cell ratio_cell(const Json& value) {
  return number_cell(value, [](double ratio) { return text("{:.3f}x", ratio); });
}
Cell brief_cell(const Json& value) {
  return number_cell(value, [](double number) { return text("{:.3g}", number); });
}
Cell percent_cell(const Json& value) {
  return number_cell(value, [](double share) { return text("{:.1f}%", 100 * share); });
}
Cell decibel_cell(const Json& value) {
  return number_cell(value,
                     [](double db) { return db >= kExactDb ? "exact" : text("{:.1f}", db); });
}

/// Null where any part of the path is missing.
Json field_at(const Json& json, const std::string& path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json.at(pointer) : Json();
}

}  // namespace

Markup format_badge(const std::string& format) {
  return tag("span", {{"class", "format " + format}}, format);
}

std::vector<std::string> shipped_picks(const RunView& run) {
  std::vector<std::string> picks;
  if (!run.is_ours()) return picks;
  for (const Column& column : pick_columns(run.record)) picks.push_back(column.first);
  return picks;
}

DataTable points_table(const RunView& run) {
  DataTable table{{{"point", "Point"},
                   {"step", "Step"},
                   {"bytes", "Size"},
                   {"size_ratio", "Against float"},
                   {"latency_ratio", "Latency"},
                   {"error", ""},
                   {"budget_use", "Budget used"},
                   {"agreement", "Agreement"},
                   {"dissimilarity", "Dissimilarity"},
                   {"samples", "Samples"},
                   {"restored", "Returned to float"},
                   {"on_front", "Front"},
                   {"top", "Top"},
                   {"picks", "Picked as"},
                   {"command", ""}}};
  for (size_t i = 0; i < run.points.size(); ++i) {
    const PointView& point = run.points[i];
    const auto own = [&](std::string_view key) {
      return field_at(run.record, text("/points/{}/{}", i, key));
    };
    const auto place = std::ranges::find(run.top, i);
    table.rows.push_back(
        {count_cell(i), count_cell(or_null(point.step)),
         bytes_cell(std::llround(std::clamp(point.bytes, 0.0, 1e18))),
         ratio_cell(point.bytes / run.float_bytes), ratio_cell(or_null(point.latency)),
         brief_cell(point.error), percent_cell(own("budget_use")), percent_cell(own("agreement")),
         brief_cell(run.is_ours() ? own("dissimilarity") : Json(point.error)),
         count_cell(own("samples")), text_cell(own("step/restored")),
         text_cell(run.front[i] ? "yes" : "no"),
         count_cell(place == run.top.end() ? Json() : Json(place - run.top.begin() + 1)),
         text_cell(point.picks.empty() ? Json() : Json(join(point.picks))),
         text_cell(own("command"))});
  }
  return table;
}

DataTable picks_table(const RunView& run) {
  std::vector<std::pair<std::string, std::string>> fields{
      {"verdict", "/verdict"},
      {"point", "/point"},
      {"bytes", "/bytes"},
      {"size_ratio", "/size_ratio"},
      {"latency_ratio", "/latency/ratio"},
      {"float_ms", "/latency/float_ms"},
      {"samples", "/fidelity/samples"},
      {"accuracy", "/fidelity/accuracy"},
      {"dissimilarity", "/fidelity/dissimilarity"}};
  for (const std::string figure :
       {"agreement", "accuracy_drop", "sqnr_db", "cosine", "own_score_drop"}) {
    fields.emplace_back(figure, text("/fidelity/{}/estimate", figure));
    for (const char* end : {"low", "high"})
      fields.emplace_back(text("{}_{}", figure, end), text("/fidelity/{}/{}", figure, end));
  }
  DataTable table{{{"pick"}}};
  for (const auto& [key, path] : fields) table.headings.push_back({key});
  for (const auto& [name, pick] : pick_columns(run.record)) {
    table.rows.push_back({text_cell(name)});
    for (const auto& [key, path] : fields) table.rows.back().push_back({field_at(pick, path)});
  }
  return table;
}

DataTable pick_layers_table(const RunView& run, const std::string& pick) {
  DataTable table{{{"index", "#"},
                   {"layer", "Layer"},
                   {"op", "Operator"},
                   {"format", "Format"},
                   {"bytes", "Size"},
                   {"float_bytes", ""},
                   {"ms", "Time"},
                   {"float_ms", "In float"},
                   {"sensitivity", "Sensitivity"},
                   {"weight_db", "Weight dB"},
                   {"local_db", "Local dB"},
                   {"accumulated_db", "Accumulated dB"},
                   {"why_float", "Why in float"}}};
  for (const Json& layer : run.record.at("picks").at(pick).at("layers")) {
    const size_t index = table.rows.size();
    const Json& original = run.record.at("layers").at(index);
    table.rows.push_back(
        {count_cell(index),
         text_cell(original.at("name")),
         text_cell(original.at("op")),
         {layer.at("format"), format_badge(layer.at("format"))},
         bytes_cell(layer.at("bytes")),
         bytes_cell(original.at("weight_bytes")),
         number_cell(layer.at("ms"), duration_text),
         number_cell(original.at("float_ms"), duration_text),
         number_cell(layer.at("sensitivity"),
                     [](double error) { return error == 0 ? "0" : text("{:.1e}", error); }),
         decibel_cell(layer.at("weight_db")),
         decibel_cell(layer.at("local_db")),
         decibel_cell(layer.at("accumulated_db")),
         text_cell(layer.at("why_float"))});
  }
  return table;
}

DataTable samples_table(const RunView& run, const std::string& pick) {
  DataTable table{
      {{"name"}, {"float_class"}, {"class"}, {"label"}, {"kl_divergence"}, {"sqnr_db"}}};
  for (const Json& sample : run.record.at("picks").at(pick).at("changed_samples")) {
    table.rows.emplace_back();
    for (const DataTable::Heading& heading : table.headings)
      table.rows.back().push_back({sample.at(heading.key)});
  }
  return table;
}

}  // namespace onnxtune
