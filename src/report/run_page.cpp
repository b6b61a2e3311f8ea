#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "report/advice.h"
#include "report/budget_text.h"
#include "report/comparison.h"
#include "report/pages.h"
#include "report/run_figures.h"
#include "report/sample_figures.h"
#include "report/style.h"
#include "report/summary.h"

namespace onnxtune::reporting {
namespace {

Markup verdicts_html(const TuneResult& run) {
  const std::vector<TextRow> rows = comparison_rows(run);
  Markup body;
  for (const TextRow& row : std::views::drop(rows, 1)) {
    Markup cells = element("th", row.front());
    for (const std::string& cell : std::views::drop(row, 1))
      cells +=
          tag("td", {{"class", row.front() == "verdict" && !cell.contains(' ') ? cell : ""}}, cell);
    body += element("tr", cells);
  }
  return scrolling_table("table.verdicts", elements("th", rows.front()), body);
}

Markup verdict_section(const TuneResult& run) {
  Markup part =
      element("p.advice", advice_text(run)) + element("p", "Budget: " + budget_text(run.budget));
  if (run.stopped) part += element("p.alert", stop_note(run));
  if (!run.failure.empty()) part += element("p.alert", run.failure);
  if (!shipped_picks(run).empty()) {
    part += verdicts_html(run);
    const std::string notes = pick_notes(run);
    for (const auto line : std::views::split(trim(notes), '\n'))
      part += element("p.note", std::string(std::string_view(line)));
  }
  const auto& [calibration, search, held_out] = run.data.samples;
  part += element(
      "p.note",
      text("Samples: {} to calibrate, {} to search, {} held out. Machine: {}, with {}. onnxtune {} "
           "took {:.0f} s.",
           calibration, search, held_out, run.machine.cpu.empty() ? "unknown CPU" : run.machine.cpu,
           counted(run.machine.jobs, "job"), run.version, run.seconds));
  return part + element("pre", run.command) + warnings_html(run);
}

/// The layers in order as a strip of colours, and their names by format.
Markup plan_html(const TuneResult& run, const std::vector<std::string>& plan) {
  Markup strip;
  for (const auto same : std::views::chunk_by(plan, std::equal_to())) {
    strip += tag("span",
                 {{"class", format_style(same.front())}, {"style", text("flex:{}", same.size())}});
  }
  std::map<std::string, std::vector<std::string>> names;
  for (size_t i = 0; i < plan.size(); ++i) names[plan[i]].push_back(run.layers[i].name);
  Markup lists;
  for (const auto& [format, layers] : names)
    lists +=
        element("p.note", format_badge(format) + text(" in {}: {}", counted(layers.size(), "layer"),
                                                      join_some(layers, 10)));
  return element("div.strip", strip) + lists;
}

/// One card for each point. The page's script shows that of the point under the pointer.
Markup point_cards(const RunView& run) {
  const auto picks = run.ours ? shipped_picks(*run.ours) : std::vector<ShippedPick>();
  const std::optional<size_t> first = picks.empty() ? run.top.front() : picks.front().model.point;
  Markup cards;
  for (size_t i = 0; i < run.points.size(); ++i) {
    const std::vector<std::string>& own = run.points[i].picks;
    Markup card = element(
        "p", element("b", point_name(run, i) + (own.empty() ? "" : text(" ({})", join(own)))) +
                 ": " + point_text(run, i));
    if (run.ours) {
      const results::Point& point = run.ours->points[i];
      card += plan_html(*run.ours, point.plan) + element("pre", point.command);
    }
    Attributes attributes{{"class", "card"}, {"data-plan", text("{}", i)}};
    if (i != first) attributes.emplace_back("hidden", "");
    cards += tag("div", attributes, card);
  }
  return cards;
}

Markup front_section(const RunView& run, Figures& figures) {
  std::vector<std::string> objectives;
  for (const Objective objective : run.objectives) objectives.emplace_back(to_string(objective));
  return element("h2", "The front") +
         element("p.note",
                 text("{}{}Nearest the ideal in {}{}: {}. Point at a mark to see it below.",
                      run.ours ? "Each mark is a plan. Its error is an estimate from the search "
                                 "samples, which are not the held-out ones above. "
                               : "",
                      run.ours && !is_modelled(*run.ours)
                          ? "A pick has the size "
                            "and latency of that table; other plans were timed briefly, and a "
                            "latency within its noise of float counts as equal. "
                          : "",
                      join(objectives), run.ours ? ", whatever the budget" : "", top_text(run))) +
         figures.charts(front_charts(run)) + point_cards(run) +
         element("details", element("summary", "All points") +
                                to_html(figures.keep("points", points_table(run))));
}

Markup pick_section(const TuneResult& run, const ShippedPick& pick, Figures& figures) {
  const auto& [name, model] = pick;
  const std::string legend = text(
      "Sensitivity is the output error that the layer's format causes alone{}. Weight dB is the "
      "weight against its rounded form, local dB the layer's input against its own quantized form "
      "(in integer layers), and accumulated dB its result against the float model's; those two "
      "are from a few calibration samples, not the held-out ones. A layer's time includes the "
      "operators without weights that follow it.",
      run.shared_probes
          ? "; but in a model this deep, most layers show the mean of a few neighbours"
          : "");
  figures.keep(name + "-samples", samples_table(model));
  const SideNames sides{"float", name};
  return element("h3", "The layers of " + name) + element("p.note", legend) +
         figures.charts(layer_charts(run, name)) +
         to_html(figures.keep(name + "-layers", pick_layers_table(run, model))) +
         element("h3", text("The held-out samples that {} changes most", name)) +
         (model.changed_samples.empty()
              ? element("p.note", "None changes.")
              : samples_html(model.changed_samples, run.thumbnails, sides)) +
         classes_html(model.classes, sides, name + "-classes", figures);
}

/// A tab for each pick that has a model.
Markup pick_sections(const TuneResult& run, Figures& figures) {
  if (shipped_picks(run).empty()) return {};
  Markup tabs;
  Markup sections;
  for (const ShippedPick& pick : shipped_picks(run)) {
    tabs += element("button", pick.name);
    sections += tag("section", {{"data-pick", pick.name}}, pick_section(run, pick, figures));
  }
  figures.keep("picks", picks_table(run));
  return element("nav", tabs) + sections;
}

}  // namespace

Files draw_run(const RunView& run) {
  Figures figures;
  Markup body = element("h1", run.name);
  body += run.ours ? verdict_section(*run.ours)
                   : element("p.lead", text("{} measured by SeQTO, not by onnxtune",
                                            counted(run.points.size(), "step")));
  body += front_section(run, figures);
  if (const std::vector<Chart> steps = step_charts(run); !steps.empty())
    body += element("h2", "Step by step") + figures.charts(steps);
  if (run.ours) body += pick_sections(*run.ours, figures);
  return figures.finish(run.name, body);
}

bool is_figure_name(const std::string& name) {
  std::vector<std::string> names{"points.csv", "picks.csv", "error-size.svg", "error-latency.svg",
                                 "size-latency.svg"};
  for (const char* figure : {"error", "size", "latency", "dissimilarity"})
    names.push_back(text("steps-{}.svg", figure));
  for (const std::string& pick : names_of<Pick>()) {
    for (const char* figure : {"bytes.svg", "time.svg", "sensitivity.svg", "errors.svg",
                               "layers.csv", "samples.csv", "classes.csv"})
      names.push_back(text("{}-{}", pick, figure));
  }
  return std::ranges::contains(names, name);
}

}  // namespace onnxtune::reporting
