#include "report/overview.h"

#include "base/http.h"
#include "report/fields.h"
#include "report/run_charts.h"
#include "report/run_tables.h"
#include "report/style.h"
#include "report/summary.h"
#include "report/text_table.h"

namespace onnxtune {
namespace {

Cell pick_cell(const std::optional<RunView>& run, const char* pick, const char* figure) {
  if (!run || !std::ranges::contains(shipped_picks(*run), pick)) return {};
  const Json& chosen = run->record.at("picks").at(pick);
  return number_cell(chosen.at(Json::json_pointer(figure)), [&](double ratio) {
    return text("{:.2f}x, {}", ratio, chosen.at("verdict").get<std::string>());
  });
}

std::string outcome_of(const ListedRun& listed) {
  if (!listed.run || !listed.problem.empty()) return as_stored(listed.problem);
  if (!listed.run->is_ours()) return "measured by SeQTO";
  const Json& record = listed.run->record;
  if (!record.at("failure").is_null()) return record.at("failure");
  return record.at("stopped").is_null() ? "finished" : "stopped early";
}

DataTable overview_table(std::span<const ListedRun> runs) {
  DataTable table{{{"run", "Run"},
                   {"budget", "Budget"},
                   {"smallest_size_ratio", "Size of smallest"},
                   {"fastest_latency_ratio", "Latency of fastest"},
                   {"points", "Points"},
                   {"top", "Top three"},
                   {"best", "The first of those"},
                   {"outcome", "Outcome"}}};
  for (const ListedRun& listed : runs) {
    const std::optional<RunView>& run = listed.run;
    table.rows.push_back(
        {text_cell(as_stored(listed.name)),
         run && run->is_ours() ? text_cell(budget_text(run->record.at("budget"))) : Cell(),
         pick_cell(run, "smallest", "/size_ratio"), pick_cell(run, "fastest", "/latency/ratio"),
         run ? Cell{run->points.size(), text("{}", run->points.size())} : Cell(),
         run ? text_cell(top_text(*run)) : Cell(),
         run ? text_cell(point_text(*run, run->top.front())) : Cell(),
         text_cell(outcome_of(listed))});
  }
  return table;
}

}  // namespace

Files draw_overview(std::span<const ListedRun> runs, const fs::path& folder) {
  DataTable table = overview_table(runs);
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

std::string overview_text(std::span<const ListedRun> runs) {
  const bool any_ours = std::ranges::any_of(
      runs, [](const ListedRun& listed) { return !listed.run || listed.run->is_ours(); });
  std::vector<TextRow> rows{{"run", "top three"}};
  if (any_ours) rows[0].insert(rows[0].end(), {"smallest: size", "fastest: latency", "outcome"});
  for (const std::vector<Cell>& row : overview_table(runs).rows) {
    const auto ratio = [&](size_t i) {
      return row[i].value.is_null() ? "" : text("{:.2f}x", row[i].value.get<double>());
    };
    rows.push_back({row[0].value, row[5].value.is_null() ? "" : row[5].value.get<std::string>()});
    if (any_ours)
      rows.back().insert(rows.back().end(), {ratio(2), ratio(3), row[7].value.get<std::string>()});
  }
  return format_table(rows);
}

Json overview_json(std::span<const ListedRun> runs, const fs::path& page,
                   const std::vector<std::string>& warnings) {
  Json record = new_record("onnxtune-report", 1);
  record["page"] = page.string();
  record["runs"] = Json::array();
  for (const ListedRun& listed : runs) {
    if (!listed.run) continue;
    const RunView& run = *listed.run;
    Json objectives = Json::array();
    for (const Objective objective : run.objectives) objectives.push_back(to_string(objective));
    Json points = Json::array();
    for (size_t i = 0; i < run.points.size(); ++i) {
      const PointView& point = run.points[i];
      points.push_back({{"error", point.error},
                        {"size_ratio", point.bytes / run.float_bytes},
                        {"latency_ratio", or_null(point.latency)},
                        {"on_front", static_cast<bool>(run.front[i])}});
    }
    record["runs"].push_back({{"name", listed.name},
                              {"path", listed.source.string()},
                              {"kind", run.is_ours() ? "onnxtune" : "seqto"},
                              {"page", listed.page.string()},
                              {"objectives", objectives},
                              {"top", run.top},
                              {"points", points}});
  }
  record["warnings"] = warnings;
  return record;
}

}  // namespace onnxtune
