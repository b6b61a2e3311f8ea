#include "report/overview.h"

#include <algorithm>

#include "base/http.h"
#include "base/json.h"
#include "base/text.h"
#include "report/budget_text.h"
#include "report/run_figures.h"
#include "report/style.h"
#include "report/text_table.h"

namespace onnxtune::reporting {
namespace {

/// The size of `smallest` or the latency of `fastest`, against float.
Cell pick_cell(const ListedRun& listed, Pick which) {
  const results::PickedModel* pick =
      listed.run && listed.run->ours ? listed.run->ours->picks.find(to_string(which)) : nullptr;
  if (!pick || !pick->point) return {};
  return number_cell(
      which == Pick::kSmallest ? pick->size_ratio
                               : member_of(pick->latency, &results::Latency::ratio),
      [&](double ratio) { return text("{}, {}", ratio_text(ratio), to_string(pick->verdict)); });
}

std::string outcome_of(const ListedRun& listed) {
  if (!listed.run || !listed.problem.empty()) return as_stored(listed.problem);
  const TuneResult* ours = listed.run->ours.get();
  if (!ours) return "measured by SeQTO";
  if (!ours->failure.empty()) return ours->failure;
  return ours->stopped ? "stopped early" : "finished";
}

Entries overview_entries(const ListedRun& listed, size_t /*index*/) {
  const std::optional<RunView>& run = listed.run;
  return {
      {"run", "Run", text_cell(as_stored(listed.name))},
      {"budget", "Budget", run && run->ours ? text_cell(budget_text(run->ours->budget)) : Cell()},
      {"smallest_size_ratio", "Size of smallest", pick_cell(listed, Pick::kSmallest)},
      {"fastest_latency_ratio", "Latency of fastest", pick_cell(listed, Pick::kFastest)},
      {"points", "Points", run ? count_cell(run->points.size()) : Cell()},
      {"top", "Top three", run ? text_cell(top_text(*run)) : Cell()},
      {"best", "The first of those", run ? text_cell(point_text(*run, run->top.front())) : Cell()},
      {"outcome", "Outcome", text_cell(outcome_of(listed))}};
}

}  // namespace

Files draw_overview(const std::vector<ListedRun>& runs, const fs::path& folder) {
  DataTable table = table_of(runs, overview_entries);
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].page.empty()) continue;
    const fs::path link = fs::absolute(runs[i].page)
                              .lexically_normal()
                              .lexically_relative(fs::absolute(folder).lexically_normal());
    Markup& name = table.rows[i].front().shown;
    name = tag("a", {{"href", escape_url_path(link.string())}}, name);
  }
  const std::string title = counted(runs.size(), "run");
  const Markup note = element("p.note",
                              "The top three are the non-dominated points nearest the ideal. "
                              "Ratios are to each run's float model.");
  return {
      {kPageFile, html_page(title + " - onnxtune", element("h1", title) + note + to_html(table))},
      {kSummaryFile, to_csv(table)}};
}

std::string overview_text(const std::vector<ListedRun>& runs) {
  const bool any_ours = std::ranges::any_of(
      runs, [](const ListedRun& listed) { return !listed.run || listed.run->ours; });
  std::vector<TextRow> rows{{"run", "top three"}};
  if (any_ours) rows[0].insert(rows[0].end(), {"smallest: size", "fastest: latency", "outcome"});
  for (const ListedRun& listed : runs) {
    const auto ratio = [&](Pick pick) {
      const Json value = pick_cell(listed, pick).value;
      return value.is_null() ? "" : ratio_text(value.get<double>());
    };
    rows.push_back({as_stored(listed.name), listed.run ? top_text(*listed.run) : ""});
    if (any_ours) {
      rows.back().insert(rows.back().end(),
                         {ratio(Pick::kSmallest), ratio(Pick::kFastest), outcome_of(listed)});
    }
  }
  return format_table(rows);
}

std::vector<ReportResult::Run> reported_runs(const std::vector<ListedRun>& runs) {
  std::vector<ReportResult::Run> reported;
  for (const ListedRun& listed : runs) {
    if (!listed.run) continue;
    const RunView& run = *listed.run;
    const auto kind = run.ours ? results::RunKind::kOnnxtune : results::RunKind::kSeqto;
    reported.push_back({listed.name, listed.source, kind, listed.page, run.objectives, run.top});
    for (size_t i = 0; i < run.points.size(); ++i) {
      const PointView& point = run.points[i];
      reported.back().points.push_back(
          {point.error, point.bytes / run.float_bytes, point.latency, run.front[i]});
    }
  }
  return reported;
}

}  // namespace onnxtune::reporting
