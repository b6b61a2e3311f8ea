#include <algorithm>

#include "base/text.h"
#include "report/comparison.h"
#include "report/diff_words.h"
#include "report/number_text.h"
#include "report/page_parts.h"
#include "report/summary.h"
#include "report/task_words.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

/// "0.61 ms [0.60, 0.63]"; empty if the cell was not timed.
std::string latency_text(const results::Cell& cell) {
  if (!cell.latency_ms) return {};
  const auto& [median, low, high] = *cell.latency_ms;
  const std::string shown = duration_text(median);
  const double unit = shown.ends_with("us") ? 1000 : 1;
  return text("{} [{:.4g}, {:.4g}]", shown, low * unit, high * unit);
}

struct FigureColumn {
  std::string title;
  std::string name;
  ShowNumber show;

  std::string cell(const results::Metrics& measured) const {
    const auto value = measured.number(name) ? measured.number(name) : estimate_of(measured, name);
    return value ? show(*value) : "";
  }
};

std::vector<FigureColumn> figure_columns(const DiffResult& diff) {
  std::vector<FigureColumn> columns{
      {agreement_title(first_scoring(diff)), "agreement", percent_text},
      {"top-5", "top5_agreement", percent_text},
      {"tau", "kendall_tau", four_places},
      {"Jaccard", "jaccard", four_places},
      {"RBO", "rank_biased_overlap", four_places},
      {"KL", "kl_divergence", three_digits},
      {"cosine", "cosine", four_places},
      {"SQNR", "sqnr_db", decibel_text},
      {"largest", "largest_error", three_digits}};
  for (const MetricInfo& info : further_columns(diff)) {
    std::erase_if(columns, [&](const FigureColumn& column) { return column.title == info.label; });
    if (info.drop_in.empty()) {
      columns.push_back({info.label, info.name, shown_as(info.unit)});
    } else {
      columns.push_back({own_label(info), info.drop_in, percent_text});
    }
  }
  columns.push_back({"accuracy", "accuracy", percent_text});
  return columns;
}

/// Without the columns that are empty.
std::string pairs_text(const DiffResult& diff, size_t reference) {
  const std::vector<FigureColumn> columns = figure_columns(diff);
  const std::string& name = diff.cells[reference].name;
  std::vector<TextRow> rows{{""}, {name}};
  for (const FigureColumn& column : columns) rows[0].push_back(column.title);
  rows[0].insert(rows[0].end(), {"latency", "budget"});
  rows[1].resize(rows[0].size());
  rows[1][columns.size() + 1] = latency_text(diff.cells[reference]);
  for (const results::Comparison& pair : diff.comparisons) {
    if (pair.reference != reference) continue;
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::optional<double> own = pair.number("reference_" + columns[i].name);
      if (own && rows[1][i + 1].empty()) rows[1][i + 1] = columns[i].show(*own);
    }
    TextRow& row = rows.emplace_back(1, diff.cells[pair.other].name);
    for (const FigureColumn& column : columns) row.push_back(column.cell(pair));
    row.push_back(latency_text(diff.cells[pair.other]));
    row.emplace_back(!pair.keeps_budget ? "" : pair.keeps_budget == true ? "kept" : "NOT KEPT");
  }
  for (size_t column = rows[0].size(); column-- > 1;) {
    if (std::ranges::any_of(rows.begin() + 1, rows.end(),
                            [&](const TextRow& row) { return !row[column].empty(); }))
      continue;
    for (TextRow& row : rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
  return one_line(text("Against {}, on {}:", name, counted(diff.data.samples, "sample"))) + "\n\n" +
         format_table(rows);
}

/// "mAP drop 1.2% [0.3, 2.1]", for each metric of the task.
std::string drops_sentence(const results::Metrics& measured) {
  std::vector<std::string> parts;
  for (const MetricInfo& info : metric_infos()) {
    const std::optional<results::Interval> drop = measured.interval(info.name);
    if (!drop || info.drop_in.empty()) continue;
    parts.push_back(text("{} {}", info.label, interval_text(drop, Unit::kShare)));
  }
  return parts.empty() ? "" : join(parts, "; ") + ".";
}

std::string details_text(const DiffResult& diff, const results::Comparison& pair) {
  std::vector<std::string> sentences = comparison_notes(pair);
  if (const std::string drops = drops_sentence(pair); !drops.empty()) sentences.push_back(drops);
  std::vector<std::string> names;
  for (const results::ChangedSample& sample : pair.disagreements)
    names.push_back(fs::path(sample.name).filename());
  if (!names.empty()) {
    sentences.push_back(text("{} disagree{}: {}.", counted(names.size(), "sample"),
                             names.size() == 1 ? "s" : "", join_some(names, 3)));
  }
  sentences.append_range(layer_sentences(pair));
  if (pair.reduced) {
    sentences.push_back(
        text("Reduced to {}. This shows it:", counted(pair.reduced->operators.size(), "node")));
    sentences.push_back(pair.reduced->command);
  }
  if (sentences.empty()) return {};
  return text("\n{}\n{}", one_line(pair_name(diff, pair)), lines_of(sentences, "  "));
}

}  // namespace

std::string diff_summary(const DiffResult& diff, const fs::path& folder) {
  std::vector<std::string> tables;
  std::optional<size_t> reference = diff.reference;
  if (reference) tables.push_back(pairs_text(diff, *reference));
  std::string details;
  for (const results::Comparison& pair : diff.comparisons) {
    if (pair.reference != reference) tables.push_back(pairs_text(diff, pair.reference));
    reference = pair.reference;
    details += details_text(diff, pair);
  }
  std::vector<std::string> closing = cell_alerts(diff);
  if (const auto scoring = first_scoring(diff)) closing.push_back(roles_sentence(*scoring));
  std::vector<std::string> steady;
  for (const results::Cell& cell : diff.cells) {
    if (cell.repeat && cell.repeat->deterministic) steady.push_back(cell.name);
  }
  if (!steady.empty())
    closing.push_back(text("Every run gave the same values for {}.", join(steady)));
  if (const std::string budget = budget_line(diff); !budget.empty()) closing.push_back(budget);
  if (!folder.empty()) closing.push_back("Wrote " + (folder / kPageFile).string());
  return join(tables, "\n") + details + (closing.empty() ? "" : "\n" + lines_of(closing));
}

}  // namespace onnxtune::reporting
