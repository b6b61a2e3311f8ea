#include "report/diff_words.h"
#include "report/page_parts.h"
#include "report/summary.h"
#include "report/text_table.h"

namespace onnxtune {
namespace {

std::string figure_text(const Json& value, const std::function<std::string(double)>& show) {
  if (value.is_null()) return {};
  return show(value.is_object() ? value.at("estimate") : value);
}

/// Without the columns that are empty.
std::string pairs_text(const Json& record, const Json& reference) {
  const auto share = [](double value) { return text("{:.4f}", value); };
  const auto small = [](double value) { return text("{:.3g}", value); };
  std::vector<TextRow> rows{{"", "top-1", "top-5", "tau", "Jaccard", "RBO", "KL", "cosine", "SQNR",
                             "largest", "accuracy", "latency", "budget"}};
  const Json& cells = record.at("cells");
  TextRow own(rows[0].size());
  own[0] = cell_name(record, reference);
  own[11] = latency_text(cells.at(reference.get<size_t>()));
  rows.push_back(own);
  for (const Json& pair : record.at("comparisons")) {
    if (pair.at("reference") != reference) continue;
    if (rows[1][10].empty()) rows[1][10] = figure_text(pair.at("reference_accuracy"), percent_text);
    const Json& kept = pair.at("keeps_budget");
    rows.push_back(
        {cell_name(record, pair.at("other")), figure_text(pair.at("agreement"), percent_text),
         figure_text(pair.at("top5_agreement"), percent_text),
         figure_text(pair.at("kendall_tau"), share), figure_text(pair.at("jaccard"), share),
         figure_text(pair.at("rank_biased_overlap"), share),
         figure_text(pair.at("kl_divergence"), small), figure_text(pair.at("cosine"), share),
         figure_text(pair.at("sqnr_db"), decibel_text),
         figure_text(pair.at("largest_error"), small),
         figure_text(pair.at("accuracy"), percent_text),
         latency_text(cells.at(pair.at("other").get<size_t>())),
         kept.is_null()     ? ""
         : kept.get<bool>() ? "kept"
                            : "NOT KEPT"});
  }
  for (size_t column = rows[0].size(); column-- > 1;) {
    if (std::ranges::any_of(rows.begin() + 1, rows.end(),
                            [&](const TextRow& row) { return !row[column].empty(); }))
      continue;
    for (TextRow& row : rows) row.erase(row.begin() + static_cast<ptrdiff_t>(column));
  }
  return one_line(text("Against {}, on {}:", own[0],
                       counted(record.at("data").at("samples"), "sample"))) +
         "\n\n" + format_table(rows);
}

std::string lines_of(const std::vector<std::string>& sentences, std::string_view indent) {
  std::string lines;
  for (const std::string& sentence : sentences) lines += text("{}{}\n", indent, one_line(sentence));
  return lines;
}

std::string details_text(const Json& record, const Json& pair) {
  std::vector<std::string> sentences = comparison_notes(pair);
  std::vector<std::string> names;
  for (const Json& sample : pair.at("disagreements"))
    names.push_back(fs::path(sample.at("name").get<std::string>()).filename());
  if (!names.empty()) {
    sentences.push_back(text("{} disagree{}: {}.", counted(names.size(), "sample"),
                             names.size() == 1 ? "s" : "", join_some(names, 3)));
  }
  sentences.append_range(layer_sentences(pair));
  if (const Json& reduced = pair.at("reduced"); !reduced.is_null()) {
    sentences.push_back(
        text("Reduced to {}. This shows it:", counted(reduced.at("operators").size(), "node")));
    sentences.push_back("  " + reduced.at("command").get<std::string>());
  }
  if (sentences.empty()) return {};
  return text("\n{}\n{}",
              one_line(text("{} against {}", cell_name(record, pair.at("other")),
                            cell_name(record, pair.at("reference")))),
              lines_of(sentences, "  "));
}

}  // namespace

std::string diff_summary(const Json& record, const fs::path& folder) {
  std::vector<std::string> tables;
  Json reference = record.at("reference");
  if (!reference.is_null()) tables.push_back(pairs_text(record, reference));
  std::string details;
  for (const Json& pair : record.at("comparisons")) {
    if (pair.at("reference") != reference)
      tables.push_back(pairs_text(record, reference = pair.at("reference")));
    details += details_text(record, pair);
  }
  std::vector<std::string> closing = cell_alerts(record);
  const auto is_steady = [](const Json& cell) {
    return !cell.at("repeat").is_null() && cell.at("repeat").at("deterministic").get<bool>();
  };
  std::vector<std::string> steady;
  for (const Json& cell : record.at("cells")) {
    if (is_steady(cell)) steady.push_back(cell.at("name"));
  }
  if (!steady.empty())
    closing.push_back(text("Every run gave the same values for {}.", join(steady)));
  if (!record.at("comparisons").empty() && !record.at("comparisons")[0].at("budget").is_null())
    closing.push_back("Budget: " + budget_text(record.at("comparisons")[0].at("budget")));
  if (!folder.empty()) closing.push_back("Wrote " + (folder / kPageFile).string());
  return join(tables, "\n") + details + (closing.empty() ? "" : "\n" + lines_of(closing, ""));
}

}  // namespace onnxtune
