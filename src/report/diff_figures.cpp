#include "report/diff_figures.h"

#include <cmath>

#include "base/text.h"
#include "report/comparison.h"
#include "report/diff_words.h"

namespace onnxtune {
namespace {

std::string four_places(double value) { return text("{:.4f}", value); }
std::string three_digits(double value) { return text("{:.3g}", value); }

/// A JSON pointer into each row. Without the slashes, it is the column's key.
struct PointedColumn {
  std::string pointer;
  std::string title;
  std::function<std::string(double)> show = three_digits;
};

Json pointed(const Json& row, const std::string& pointer) {
  const Json::json_pointer path(pointer);
  return row.contains(path) ? row.at(path) : Json();
}

DataTable pointed_table(const Json& rows, const std::vector<PointedColumn>& columns) {
  DataTable table;
  for (const PointedColumn& column : columns) {
    std::string key = column.pointer.substr(1, column.pointer.find("/estimate") - 1);
    std::ranges::replace(key, '/', '_');
    table.headings.push_back({key, column.title});
  }
  for (const Json& row : rows) {
    std::vector<Cell>& cells = table.rows.emplace_back();
    for (const PointedColumn& column : columns) {
      const Json value = pointed(row, column.pointer);
      if (value.is_boolean()) {
        cells.push_back(text_cell(value.get<bool>() ? "yes" : "no"));
      } else {
        cells.push_back(value.is_number() ? number_cell(value, column.show) : text_cell(value));
      }
    }
  }
  return table;
}

/// An SQNR as the error's share of the signal, by amplitude.
double relative_error(double db) { return db >= 300 ? 0 : std::pow(10, -std::max(db, -20.0) / 20); }

struct LayerSeries {
  std::string name;
  std::string style;
  std::string pointer;
  Series::Kind kind = Series::Kind::kLine;
};

Chart by_layer(const Json& comparison, std::string file, std::string title, std::string unit,
               const std::vector<LayerSeries>& list) {
  Chart chart{std::move(file),
              std::move(title),
              {"layer", Axis::Scale::kWholeNumbers},
              {std::move(unit), Axis::Scale::kLog}};
  const Json& layers = comparison.at("layers");
  const Json blamed = pointed(comparison, "/first_divergence/layer");
  for (const LayerSeries& one : list) {
    Series& series = chart.series_named(one.name, one.style, one.kind);
    for (size_t i = 0; i < layers.size(); ++i) {
      const Json value = pointed(layers[i], one.pointer);
      if (value.is_null()) continue;
      const bool in_db = one.pointer.ends_with("_db");
      const bool labelled = blamed == i && one.pointer.starts_with("/own");
      series.marks.push_back({static_cast<double>(i + 1),
                              in_db ? relative_error(value) : value.get<double>(),
                              text("{}: {}", layers[i].at("name").get<std::string>(),
                                   in_db ? decibel_text(value) : three_digits(value)),
                              std::nullopt, labelled ? "first at fault" : ""});
    }
  }
  return chart;
}

Chart by_sample(const Json& comparison, std::string file) {
  Chart chart{std::move(file),
              "The first layer at fault, by sample",
              {"sample", Axis::Scale::kWholeNumbers},
              {"own error / signal", Axis::Scale::kLog}};
  const Json blamed = pointed(comparison, "/first_divergence/layer");
  if (blamed.is_null()) return chart;
  const Json values =
      pointed(comparison.at("layers").at(blamed.get<size_t>()), "/per_sample/own_sqnr_db");
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_null()) continue;
    const Json& sample = comparison.at("layer_samples").at(i);
    const bool agrees = sample.at("agrees");
    chart
        .series_named(agrees ? "agrees" : "disagrees", agrees ? "front" : "pick",
                      Series::Kind::kDots)
        .marks.push_back(
            {static_cast<double>(i + 1), relative_error(values[i]),
             text("{}: {}", sample.at("name").get<std::string>(), decibel_text(values[i]))});
  }
  return chart;
}

}  // namespace

DataTable comparisons_table(const Json& record) {
  Json rows = Json::array();
  for (const Json& comparison : record.at("comparisons")) {
    Json& row = rows.emplace_back();
    for (const auto& field : comparison.items()) {
      if (!field.value().is_array()) row[field.key()] = field.value();
    }
    row["number"] = rows.size();
    for (const char* side : {"reference", "other"}) row[side] = cell_name(record, row[side]);
    row["disagreements"] = comparison.at("disagreements").size();
  }
  const auto whole = [](double value) { return text("{}", value); };
  const bool one_reference =
      rows.empty() || rows.back().at("reference") == rows.front().at("reference");
  return pointed_table(rows, {{"/number", "#", whole},
                              {"/reference", one_reference ? "" : "Reference"},
                              {"/other", "Compared"},
                              {"/agreement/estimate", "Top-1", percent_text},
                              {"/agreement/low"},
                              {"/agreement/high"},
                              {"/top5_agreement", "Top-5", percent_text},
                              {"/kendall_tau", "Tau", four_places},
                              {"/jaccard", "Jaccard", four_places},
                              {"/rank_biased_overlap", "RBO", four_places},
                              {"/kl_divergence", "KL"},
                              {"/cosine/estimate", "Cosine", four_places},
                              {"/sqnr_db/estimate", "SQNR", decibel_text},
                              {"/largest_error", "Largest"},
                              {"/reference_accuracy"},
                              {"/accuracy", "Accuracy", percent_text},
                              {"/disagreements"},
                              {"/latency_ratio/estimate", "Time",
                               [](double ratio) { return text("{:.2f}x", ratio); }},
                              {"/latency_ratio/low"},
                              {"/latency_ratio/high"},
                              {"/keeps_budget", "In budget"},
                              {"/first_divergence/node"}});
}

DataTable cells_table(const Json& record) {
  Json rows = record.at("cells");
  for (Json& row : rows) {
    row["model"] = record.at("models").at(row.at("model").get<size_t>()).at("name");
    row["engine"] = record.at("engines").at(row.at("engine").get<size_t>());
  }
  return pointed_table(rows, {{"/model", "Model"},
                              {"/engine/spec", "Engine"},
                              {"/engine/description", "Version"},
                              {"/status", "Status"},
                              {"/latency_ms/estimate", "Latency", duration_text},
                              {"/latency_ms/low", "From", duration_text},
                              {"/latency_ms/high", "To", duration_text},
                              {"/repeat/deterministic", "Deterministic"},
                              {"/reason", "Reason"}});
}

DataTable compared_layers_table(const Json& comparison) {
  Json rows = comparison.at("layers");
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i]["number"] = i + 1;
    for (const char* key : {"nodes", "other_nodes"}) rows[i][key] = join(rows[i][key], " ");
    if (!rows[i].at("at_fault").get<bool>()) rows[i]["at_fault"] = nullptr;
  }
  return pointed_table(
      rows, {{"/number", "#", [](double value) { return text("{}", value); }},
             {"/name", "Layer"},
             {"/op", "Operator"},
             {"/nodes"},
             {"/other_nodes"},
             {"/at_fault", "At fault"},
             {"/own/sqnr_db", "Own", decibel_text},
             {"/own/mean"},
             {"/own/deviation"},
             {"/own/max"},
             {"/inherited/sqnr_db", "Inherited", decibel_text},
             {"/activations/sqnr_db", "Total", decibel_text},
             {"/activations/mean", "Mean"},
             {"/activations/deviation", "Deviation"},
             {"/activations/max", "Max"},
             {"/weights/sqnr_db", "Weights", decibel_text},
             {"/weights/mean"},
             {"/weights/deviation"},
             {"/weights/max"},
             {"/mean_if_agreeing"},
             {"/mean_if_disagreeing"},
             {"/contrast", "Contrast", [](double value) { return text("{:.2f}", value); }},
             {"/change", "Change"}});
}

DataTable layer_samples_table(const Json& comparison) {
  const std::array keys{"mean", "deviation", "max", "own_sqnr_db"};
  DataTable table{{{"layer"}, {"sample"}, {"agrees"}}};
  for (const char* key : keys) table.headings.push_back({key});
  const Json& samples = comparison.at("layer_samples");
  for (const Json& layer : comparison.at("layers")) {
    for (size_t i = 0; i < samples.size(); ++i) {
      std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
          {layer.at("name")}, {samples[i].at("name")}, {samples[i].at("agrees")}});
      for (const char* key : keys) row.push_back({layer.at("per_sample").at(key).at(i)});
    }
  }
  return table;
}

DataTable disagreements_table(const Json& comparison) {
  return pointed_table(comparison.at("disagreements"), {{"/name"},
                                                        {"/reference_class"},
                                                        {"/class"},
                                                        {"/label"},
                                                        {"/kl_divergence"},
                                                        {"/sqnr_db"},
                                                        {"/largest_error"}});
}

std::vector<Chart> compared_layer_charts(const Json& comparison, const std::string& prefix) {
  constexpr Series::Kind kDots = Series::Kind::kDots;
  std::vector<Chart> charts{
      by_layer(comparison, prefix + "errors", "Where error is made", "error / signal",
               {{"inherited", "accumulated", "/inherited/sqnr_db"},
                {"own", "local", "/own/sqnr_db", kDots}}),
      by_layer(comparison, prefix + "activations", "The difference in activations",
               "absolute difference",
               {{"max", "w10", "/activations/max"},
                {"deviation", "w16", "/activations/deviation"},
                {"mean", "front", "/activations/mean"}}),
      by_layer(comparison, prefix + "weights", "The difference in weights", "absolute difference",
               {{"max", "w10", "/weights/max", kDots},
                {"deviation", "w16", "/weights/deviation", kDots},
                {"mean", "front", "/weights/mean", kDots}}),
      by_sample(comparison, prefix + "samples")};
  if (!comparison.at("contrast_ranking").empty()) {
    charts.push_back(by_layer(comparison, prefix + "contrast",
                              "How the samples that disagree stand out",
                              "deviations above those that agree", {{"", "pick", "/contrast"}}));
    charts.back().y.scale = Axis::Scale::kLinear;
  }
  std::erase_if(charts, [](const Chart& chart) {
    return std::ranges::all_of(chart.series, [](const Series& series) {
      return std::ranges::all_of(series.marks, [](const Mark& mark) { return mark.y == 0; });
    });
  });
  return charts;
}

}  // namespace onnxtune
