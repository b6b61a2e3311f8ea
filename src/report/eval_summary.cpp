#include "base/text.h"
#include "report/comparison.h"
#include "report/summary.h"
#include "report/task_words.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

std::string figure_cell(const results::Named<results::Figure>& figures, const std::string& name,
                        Unit unit) {
  if (!figures.contains(name)) return {};
  const auto [value, low, high] = figures[name];
  return interval_text(results::Interval{value, low, high}, unit);
}

/// A row for each metric and for its drop, and a column for each model.
std::vector<TextRow> metric_rows(const EvalResult& result) {
  std::vector<TextRow> rows{{""}};
  for (const results::EvaluatedModel& model : result.results) rows[0].push_back(model.name);
  for (const MetricInfo& info : metric_infos()) {
    for (const bool drop : {false, true}) {
      TextRow row{drop ? info.label : own_label(info)};
      for (const results::EvaluatedModel& model : result.results)
        row.push_back(figure_cell(drop ? model.drops : model.metrics,
                                  drop && info.drop_in.empty() ? info.name : info.drop_in,
                                  drop ? info.unit : info.own_unit));
      if (!std::ranges::all_of(row.begin() + 1, row.end(), &std::string::empty))
        rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace

std::string eval_summary(const EvalResult& result) {
  const results::EvaluatedModel& first = result.results.front();
  std::vector<std::string> notes{roles_sentence(first.scoring)};
  for (const results::EvaluatedModel& model : result.results) {
    if (const std::string lost = losses_sentence(model.classes); !lost.empty())
      notes.push_back(text("{}: {}", model.name, lost));
  }
  notes.push_back(text(
      "Measured on {}, with {}; each end of an interval holds with {:g}% confidence.",
      counted(result.data.samples, "sample"), first.engine.description, result.confidence * 100));
  if (result.results.size() > 1)
    notes.push_back(text("A drop or a rise is from {}, on the same samples.", first.name));
  return format_table(metric_rows(result)) + "\n" + lines_of(notes);
}

}  // namespace onnxtune::reporting
