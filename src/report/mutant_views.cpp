#include <algorithm>

#include "base/text.h"
#include "report/budget_text.h"
#include "report/data_table.h"
#include "report/diff_words.h"
#include "report/number_text.h"
#include "report/pages.h"
#include "report/summary.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

std::string fate_text(const results::Mutant::Run& run) {
  const std::string_view fate = to_string(run.result);
  if (!run.sqnr_db) return std::string(fate);
  if (run.changes_output != true) return text("{} (no change)", fate);
  std::vector<std::string> figures{decibel_text(*run.sqnr_db)};
  if (run.agreement) figures.insert(figures.begin(), percent_text(*run.agreement));
  for (const MetricInfo& info : metric_infos()) {
    if (run.metrics && run.metrics->contains(info.name))
      figures.push_back(
          text("{} {}", info.label, shown_as(info.unit)((*run.metrics)[info.name].estimate)));
  }
  return text("{} ({})", fate, join(figures));
}

bool has_kernels(const MutateResult& result) {
  return std::ranges::any_of(result.mutants,
                             [](const results::Mutant& one) { return one.kernel.has_value(); });
}

}  // namespace

std::string manifest_csv(const MutateResult& result) {
  DataTable table;
  for (const char* key : {"file", "kind", "node", "path", "op", "change", "engines_differ",
                          "engine", "result", "changes_output", "agreement", "sqnr_db", "error"})
    table.headings.push_back({key});
  const size_t shared_columns = table.headings.size();
  if (has_kernels(result)) table.headings.insert(table.headings.end(), {{"kernel"}, {"layers"}});
  for (const results::Mutant& mutant : result.mutants) {
    for (size_t i = 0; i < std::max<size_t>(mutant.runs.size(), 1); ++i) {
      std::vector<Cell> row{text_cell(mutant.file),     word_cell(mutant.kind),
                            text_cell(mutant.node),     text_cell(mutant.path),
                            text_cell(mutant.op),       text_cell(mutant.change),
                            Cell{mutant.engines_differ}};
      if (i < mutant.runs.size()) {
        const results::Mutant::Run& run = mutant.runs[i];
        row.insert(row.end(),
                   {text_cell(run.engine), word_cell(run.result),
                    run.changes_output ? Cell{*run.changes_output} : Cell(),
                    number_cell(run.agreement), number_cell(run.sqnr_db), note_cell(run.error)});
      }
      row.resize(shared_columns);
      if (const auto& kernel = mutant.kernel)
        row.insert(row.end(), {text_cell(kernel->name), text_cell(join(kernel->layers, " "))});
      row.resize(table.headings.size());
      table.rows.push_back(std::move(row));
    }
  }
  return to_csv(table);
}

std::string mutate_summary(const MutateResult& result, const fs::path& folder) {
  std::vector<TextRow> rows{{"file", "node", "change"}};
  const bool in_kernels = has_kernels(result);
  if (in_kernels) rows[0].insert(rows[0].begin() + 1, "kernel");
  std::vector<std::string> totals;
  for (const MutateResult::Engine& engine : result.engines) {
    rows[0].push_back(engine.spec);
    totals.push_back(text("On {}: {} caught, {} survived, {} crashed.", engine.spec, engine.caught,
                          engine.survived, engine.crashed));
  }
  std::vector<std::string> differing;
  for (const results::Mutant& mutant : result.mutants) {
    rows.push_back({mutant.file, mutant.node, mutant.change});
    if (in_kernels)
      rows.back().insert(rows.back().begin() + 1, mutant.kernel ? mutant.kernel->name : "");
    for (const results::Mutant::Run& run : mutant.runs) rows.back().push_back(fate_text(run));
    if (mutant.engines_differ) differing.push_back(mutant.file);
  }
  if (result.engines.size() > 1) {
    totals.push_back(
        text("The engines differ on {}.", differing.empty() ? "none" : join_some(differing, 10)));
  }
  if (result.budget && result.data) {
    totals.push_back(text("A mutant is caught if it breaks {}, on {}.", budget_text(*result.budget),
                          counted(result.data->samples, "sample")));
  }
  return text("{}\n{}Wrote {} and manifest.json to {}\n", format_table(rows), lines_of(totals),
              counted(result.mutants.size(), "mutant"), one_line(folder.string()));
}

}  // namespace onnxtune::reporting
