#include "report/diff_figures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "report/budget_text.h"
#include "report/diff_words.h"
#include "report/number_text.h"
#include "report/style.h"
#include "report/task_words.h"

namespace onnxtune::reporting {
namespace {

/// An SQNR as the error's share of the signal, by amplitude.
double relative_error(double db) {
  return db >= results::kExactDb ? 0 : std::pow(10, -std::max(db, -20.0) / 20);
}

using LayerFigure = std::function<std::optional<double>(const results::ComparedLayer&)>;
using LayerDifference = std::optional<results::Difference> results::ComparedLayer::*;

LayerFigure figure_of(LayerDifference difference, double results::Difference::* figure) {
  return [=](const results::ComparedLayer& layer) { return member_of(layer.*difference, figure); };
}

struct LayerSeries {
  std::string name;
  std::string style;
  LayerFigure figure;
  Series::Kind kind = Series::Kind::kLine;
  bool in_db = false;
  std::optional<size_t> blamed;
};

Chart by_layer(const results::Comparison& pair, std::string file, std::string title,
               std::string unit, const std::vector<LayerSeries>& list) {
  Chart chart{std::move(file),
              std::move(title),
              {"layer", Axis::Scale::kWholeNumbers},
              {std::move(unit), Axis::Scale::kLog}};
  for (const LayerSeries& one : list) {
    Series& series = chart.series_named(one.name, one.style, one.kind);
    for (size_t i = 0; i < pair.layers.size(); ++i) {
      const std::optional<double> value = one.figure(pair.layers[i]);
      if (!value || std::isnan(*value)) continue;
      series.marks.push_back({static_cast<double>(i + 1),
                              one.in_db ? relative_error(*value) : *value,
                              text("{}: {}", pair.layers[i].name,
                                   one.in_db ? decibel_text(*value) : three_digits(*value)),
                              std::nullopt, one.blamed == i ? "first at fault" : ""});
    }
  }
  return chart;
}

std::vector<LayerSeries> spread_series(LayerDifference difference, Series::Kind kind) {
  return {{"max", kRedStyle, figure_of(difference, &results::Difference::max), kind},
          {"deviation", kTealStyle, figure_of(difference, &results::Difference::deviation), kind},
          {"mean", "front", figure_of(difference, &results::Difference::mean), kind}};
}

Chart by_sample(const results::Comparison& pair, std::string file) {
  Chart chart{std::move(file),
              "The first layer at fault, by sample",
              {"sample", Axis::Scale::kWholeNumbers},
              {"own error / signal", Axis::Scale::kLog}};
  if (!pair.first_divergence) return chart;
  const auto& per_sample = pair.layers[pair.first_divergence->layer].per_sample;
  for (size_t i = 0; per_sample && i < pair.layer_samples.size(); ++i) {
    const std::optional<double> db = entry_at(per_sample->own_sqnr_db, i);
    if (!db) continue;
    const auto& [name, agrees] = pair.layer_samples[i];
    chart
        .series_named(agrees ? "agrees" : "disagrees", agrees ? "front" : "pick",
                      Series::Kind::kDots)
        .marks.push_back({static_cast<double>(i + 1), relative_error(*db),
                          text("{}: {}", name, decibel_text(*db))});
  }
  return chart;
}

/// KEY_sqnr_db, KEY_mean, KEY_deviation and KEY_max.
Entries difference_entries(const std::string& key, const std::optional<results::Difference>& found,
                           const std::array<std::string, 4>& titles) {
  using results::Difference;
  return {{key + "_sqnr_db", titles[0],
           number_cell(member_of(found, &Difference::sqnr_db), decibel_text)},
          {key + "_mean", titles[1], number_cell(member_of(found, &Difference::mean))},
          {key + "_deviation", titles[2], number_cell(member_of(found, &Difference::deviation))},
          {key + "_max", titles[3], number_cell(member_of(found, &Difference::max))}};
}

}  // namespace

DataTable comparisons_table(const DiffResult& diff) {
  const std::vector<results::Comparison>& pairs = diff.comparisons;
  const auto name_of = [&](size_t cell) { return entry_at(diff.cells, cell).name; };
  const bool one_reference =
      pairs.empty() || name_of(pairs.back().reference) == name_of(pairs.front().reference);
  const std::vector<MetricInfo> further = further_columns(diff);
  std::string answers = agreement_title(first_scoring(diff));
  answers[0] = static_cast<char>(std::toupper(answers[0]));
  return table_of(pairs, [&](const results::Comparison& pair, size_t i) {
    const auto number = [&](const char* key, const char* title, const ShowNumber& show) {
      // A limited metric of the same title is shown in its place, with its interval.
      const bool shown = !std::ranges::contains(further, title, &MetricInfo::label);
      return HeadedCell{key, shown ? title : "", number_cell(pair.number(key), show)};
    };
    Entries row{{"number", "#", count_cell(i + 1)},
                {"reference", one_reference ? "" : "Reference", text_cell(name_of(pair.reference))},
                {"other", "Compared", text_cell(name_of(pair.other))}};
    row.append_range(
        interval_entries("agreement", answers, pair.interval("agreement"), percent_text));
    row.append_range(
        Entries{number("top5_agreement", "Top-5", percent_text),
                number("kendall_tau", "Tau", four_places),
                number("jaccard", "Jaccard", four_places),
                number("rank_biased_overlap", "RBO", four_places),
                number("kl_divergence", "KL", three_digits),
                {"cosine", "Cosine", number_cell(estimate_of(pair, "cosine"), four_places)},
                {"sqnr_db", "SQNR", number_cell(estimate_of(pair, "sqnr_db"), decibel_text)},
                number("largest_error", "Largest", three_digits),
                number("reference_accuracy", "", percent_text),
                number("accuracy", "Accuracy", percent_text),
                {"disagreements", "", count_cell(pair.disagreements.size())}});
    row.append_range(
        interval_entries("latency_ratio", "Time", pair.interval("latency_ratio"), ratio_text));
    row.push_back({"keeps_budget", "In budget", yes_no_cell(pair.keeps_budget)});
    row.push_back({"first_divergence_node", "",
                   pair.first_divergence ? text_cell(pair.first_divergence->node) : Cell()});
    for (const MetricInfo& info : further) {
      if (const std::string& name = info.drop_in; !name.empty()) {
        row.push_back({"reference_" + name, "", number_cell(pair.number("reference_" + name))});
        row.push_back({name, own_label(info), number_cell(pair.number(name), percent_text)});
      }
      row.append_range(interval_entries(info.name, info.label, figure_named(pair, info.name),
                                        shown_as(info.unit)));
    }
    return row;
  });
}

DataTable cells_table(const DiffResult& diff) {
  return table_of(diff.cells, [&](const results::Cell& cell, size_t /*index*/) -> Entries {
    const results::Engine engine = entry_at(diff.engines, cell.engine);
    const auto ms = [&](double results::Interval::* figure) {
      return number_cell(member_of(cell.latency_ms, figure), duration_text);
    };
    return {{"model", "Model", text_cell(entry_at(diff.compared_models, cell.model).name)},
            {"engine_spec", "Engine", text_cell(engine.spec)},
            {"engine_description", "Version", note_cell(engine.description)},
            {"status", "Status", word_cell(cell.status)},
            {"latency_ms", "Latency", ms(&results::Interval::estimate)},
            {"latency_ms_low", "From", ms(&results::Interval::low)},
            {"latency_ms_high", "To", ms(&results::Interval::high)},
            {"repeat_deterministic", "Deterministic",
             yes_no_cell(member_of(cell.repeat, &results::Repeat::deterministic))},
            {"reason", "Reason", note_cell(cell.reason)}};
  });
}

DataTable compared_layers_table(const results::Comparison& pair) {
  return table_of(pair.layers, [](const results::ComparedLayer& layer, size_t i) {
    Entries row{{"number", "#", count_cell(i + 1)},
                {"name", "Layer", text_cell(layer.name)},
                {"op", "Operator", text_cell(layer.op)},
                {"nodes", "", text_cell(join(layer.nodes, " "))},
                {"other_nodes", "", text_cell(join(layer.other_nodes, " "))},
                {"at_fault", "At fault", note_cell(layer.at_fault ? "yes" : "")}};
    row.append_range(difference_entries("own", layer.own, {"Own"}));
    row.push_back(difference_entries("inherited", layer.inherited, {"Inherited"}).front());
    row.append_range(difference_entries("activations", layer.activations,
                                        {"Total", "Mean", "Deviation", "Max"}));
    row.append_range(difference_entries("weights", layer.weights, {"Weights"}));
    const auto two_places = [](double value) { return text("{:.2f}", value); };
    row.append_range(Entries{{"mean_if_agreeing", "", number_cell(layer.mean_if_agreeing)},
                             {"mean_if_disagreeing", "", number_cell(layer.mean_if_disagreeing)},
                             {"contrast", "Contrast", number_cell(layer.contrast, two_places)},
                             {"change", "Change", note_cell(layer.change)}});
    return row;
  });
}

DataTable layer_samples_table(const results::Comparison& pair) {
  DataTable table{
      {{"layer"}, {"sample"}, {"agrees"}, {"mean"}, {"deviation"}, {"max"}, {"own_sqnr_db"}}};
  for (const results::ComparedLayer& layer : pair.layers) {
    if (!layer.per_sample) continue;
    const auto& [mean, deviation, largest, own_db] = *layer.per_sample;
    for (size_t i = 0; i < pair.layer_samples.size(); ++i) {
      const auto& [name, agrees] = pair.layer_samples[i];
      table.rows.push_back({text_cell(layer.name), text_cell(name), Cell{agrees},
                            number_cell(entry_at(mean, i)), number_cell(entry_at(deviation, i)),
                            number_cell(entry_at(largest, i)), number_cell(entry_at(own_db, i))});
    }
  }
  return table;
}

DataTable disagreements_table(const results::Comparison& pair) {
  return table_of(pair.disagreements,
                  [](const results::Comparison::Disagreement& sample, size_t /*index*/) {
                    Entries row = sample_entries(sample, "reference_class");
                    row.push_back({"largest_error", "", number_cell(sample.largest_error)});
                    return row;
                  });
}

std::vector<Chart> compared_layer_charts(const results::Comparison& pair,
                                         const std::string& prefix) {
  using Compared = results::ComparedLayer;
  using Kind = Series::Kind;
  constexpr auto kSqnr = &results::Difference::sqnr_db;
  std::vector<Chart> charts{
      by_layer(pair, prefix + "errors", "Where error is made", "error / signal",
               {{"inherited", "accumulated", figure_of(&Compared::inherited, kSqnr), Kind::kLine,
                 /*in_db=*/true},
                {"own", "local", figure_of(&Compared::own, kSqnr), Kind::kDots, /*in_db=*/true,
                 member_of(pair.first_divergence, &results::Divergence::layer)}}),
      by_layer(pair, prefix + "activations", "The difference in activations", "absolute difference",
               spread_series(&Compared::activations, Kind::kLine)),
      by_layer(pair, prefix + "weights", "The difference in weights", "absolute difference",
               spread_series(&Compared::weights, Kind::kDots)),
      by_sample(pair, prefix + "samples")};
  if (!pair.contrast_ranking.empty()) {
    charts.push_back(by_layer(pair, prefix + "contrast", "How the samples that disagree stand out",
                              "deviations above those that agree",
                              {{"", "pick", &Compared::contrast}}));
    charts.back().y.scale = Axis::Scale::kLinear;
  }
  std::erase_if(charts, [](const Chart& chart) {
    return std::ranges::all_of(chart.series, [](const Series& series) {
      return std::ranges::all_of(series.marks, [](const Mark& mark) { return mark.y == 0; });
    });
  });
  return charts;
}

}  // namespace onnxtune::reporting
