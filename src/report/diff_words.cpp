#include "report/diff_words.h"
#include "report/across_samples.h"

#include <algorithm>

#include "base/text.h"
#include "report/budget_text.h"
#include "report/number_text.h"

namespace onnxtune::reporting {
namespace {

/// Above the first, a difference is float32's rounding. Above the second, values count as the same.
constexpr double kRoundingDb = 80;
constexpr double kSameDb = 120;

std::string fault_sentence(const results::Divergence& found) {
  const std::string db = decibel_text(found.sqnr_db);
  const std::string size =
      found.sqnr_db == -results::kExactDb ? "Its result has another shape, or NaN or infinity"
      : found.method == results::Method::kBisection ? "The graph up to it gives " + db
                                                    : "On the same input it gives " + db;
  return text("The first layer at fault is '{}' ({}): {}{}. {}, for {}.", found.node, found.op,
              found.cause, found.before.empty() ? "" : text(", before '{}'", found.before), size,
              found.sample);
}

std::string no_fault_sentence(const results::Comparison& pair) {
  const auto own_db = [](const results::ComparedLayer& layer) {
    return layer.own ? layer.own->sqnr_db : results::kExactDb;
  };
  const results::ComparedLayer& worst = *std::ranges::min_element(pair.layers, {}, own_db);
  const double output_db = estimate_of(pair, "sqnr_db").value_or(results::kExactDb);
  const std::string none = text("None of {} is at fault", counted(pair.layers.size(), "layer"));
  if (own_db(worst) >= kRoundingDb) {
    return none + (output_db < kRoundingDb ? ", yet the outputs differ: small errors grow, or the "
                                             "inputs or the outputs do not mean the same."
                                           : ".");
  }
  return text("{}: {}. The largest error of its own is that of '{}' ({}), at {}.", none,
              output_db < kSameDb ? "none stands out from the rounding in all"
                                  : "no difference reaches the outputs",
              worst.name, worst.op, decibel_text(own_db(worst)));
}

}  // namespace

std::string pair_name(const DiffResult& diff, const results::Comparison& pair) {
  return text("{} against {}", diff.cells[pair.other].name, diff.cells[pair.reference].name);
}

std::optional<double> estimate_of(const results::Metrics& measured, const std::string& name) {
  return member_of(measured.interval(name), &results::Interval::estimate);
}

std::vector<MetricInfo> further_columns(const DiffResult& diff) {
  std::vector<MetricInfo> columns;
  for (const results::Comparison& pair : diff.comparisons) {
    for (const MetricInfo& info : further_metrics(pair)) {
      if (!std::ranges::contains(columns, info.name, &MetricInfo::name)) columns.push_back(info);
    }
  }
  return columns;
}

std::optional<results::Scoring> first_scoring(const DiffResult& diff) {
  return diff.comparisons.empty() ? std::nullopt : diff.comparisons.front().scoring;
}

ShowNumber shown_as(Unit unit) {
  return unit == Unit::kShare      ? percent_text
         : unit == Unit::kDecibels ? decibel_text
                                   : three_digits;
}

std::string budget_line(const DiffResult& diff) {
  if (diff.comparisons.empty()) return {};
  const std::optional<results::Budget>& budget = diff.comparisons.front().budget;
  return budget ? "Budget: " + budget_text(*budget) : "";
}

std::vector<std::string> cell_alerts(const DiffResult& diff) {
  std::vector<std::string> alerts;
  for (size_t i = 0; i < diff.cells.size(); ++i) {
    const results::Cell& cell = diff.cells[i];
    if (cell.status == results::Status::kFailed)
      alerts.push_back(text("{} failed: {}", cell.name, cell.reason));
    if (diff.reference == i && !alerts.empty())
      alerts.push_back(text("The reference is {} instead.", cell.name));
    if (!cell.repeat || cell.repeat->deterministic) continue;
    alerts.push_back(text("{} is not deterministic: in {} runs, {} varied, by up to {:.3g}.",
                          cell.name, cell.repeat->runs,
                          counted(cell.repeat->varying_samples, "sample"),
                          cell.repeat->largest_error));
  }
  return alerts;
}

std::vector<std::string> comparison_notes(const results::Comparison& pair) {
  std::vector<std::string> notes;
  for (const std::string& bridge : pair.bridges) notes.push_back(text("Note: {}.", bridge));
  for (const results::Comparison::Output& output : pair.outputs) {
    if (output.incomparable == 0) continue;
    notes.push_back(
        text("The output '{}' has another shape, or NaN or infinity on one side.", output.name));
  }
  if (const auto ids = estimate_of(pair, "id_agreement")) {
    notes.push_back(
        text("Integer and text outputs are the same on {} of the samples.", percent_text(*ids)));
  }
  return notes;
}

std::vector<std::string> layer_sentences(const results::Comparison& pair) {
  if (!pair.layers_problem.empty())
    return {text("The layers were not compared: {}.", pair.layers_problem)};
  if (pair.layers.empty()) return {};
  const std::optional<results::Divergence>& found = pair.first_divergence;
  std::vector<std::string> sentences{found ? fault_sentence(*found) : no_fault_sentence(pair)};
  std::vector<std::string> others;
  for (size_t i = 0; i < pair.layers.size(); ++i) {
    if (found && found->layer != i && pair.layers[i].at_fault)
      others.push_back(pair.layers[i].name);
  }
  if (!others.empty()) sentences.push_back(text("Also at fault: {}.", join_some(others)));
  std::vector<std::string> telling;
  for (const size_t index : pair.contrast_ranking) {
    const results::ComparedLayer& layer = pair.layers[index];
    if (const double contrast = layer.contrast.value_or(0); telling.size() < 3 && contrast > 0)
      telling.push_back(text("{} ({:.1f})", layer.name, contrast));
  }
  if (!telling.empty()) {
    sentences.push_back(
        text("The samples that disagree stand out most, in deviations, at {}.", join(telling)));
  }
  if (std::string pairs = sample_pairs_sentence(pair); !pairs.empty())
    sentences.push_back(std::move(pairs));
  for (const std::string& note : pair.layer_notes) sentences.push_back(text("Note: {}.", note));
  return sentences;
}

}  // namespace onnxtune::reporting
