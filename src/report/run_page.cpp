#include "report/run_page.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "report/comparison.h"
#include "report/run_charts.h"
#include "report/run_tables.h"
#include "report/summary.h"

namespace onnxtune {
namespace {

Markup verdicts_html(const Json& record) {
  const std::vector<TextRow> rows =
      comparison_rows(record, pick_columns(record), record.at("budget"));
  Markup head;
  for (const std::string& title : rows.front()) head += element("th", title);
  Markup body;
  for (const TextRow& row : std::views::drop(rows, 1)) {
    Markup cells = element("th", row.front());
    for (const std::string& cell : std::views::drop(row, 1))
      cells += tag("td", {{"class", row.front() == "verdict" ? cell : ""}}, cell);
    body += element("tr", cells);
  }
  return element("div.scroll", element("table.verdicts", element("thead", element("tr", head)) +
                                                             element("tbody", body)));
}

Markup verdict_section(const RunView& run) {
  const Json& record = run.record;
  Markup part =
      element("h1", run.name) + element("p.lead", "Budget: " + budget_text(record.at("budget")));
  if (const std::string note = stop_note(record); !note.empty()) part += element("p.alert", note);
  if (!record.at("failure").is_null())
    part += element("p.alert", record.at("failure").get<std::string>());
  if (!shipped_picks(run).empty()) {
    part += verdicts_html(record);
    const std::string notes = pick_notes(record);
    for (const auto line : std::views::split(trim(notes), '\n'))
      part += element("p.note", std::string(std::string_view(line)));
  }
  const Json& samples = record.at("data").at("samples");
  const Json& machine = record.at("machine");
  part += element(
      "p.note",
      text("Samples: {} to calibrate, {} to search, {} held out. Machine: {}, with {}. onnxtune {} "
           "took {:.0f} s.",
           samples.at("calibration").get<size_t>(), samples.at("search").get<size_t>(),
           samples.at("held_out").get<size_t>(),
           machine.at("cpu").is_null() ? "unknown CPU" : machine.at("cpu").get<std::string>(),
           counted(machine.at("jobs"), "job"), record.at("onnxtune").get<std::string>(),
           record.at("seconds").get<double>()));
  part += element("pre", record.at("command").get<std::string>());
  return part + warnings_html(record);
}

/// The layers in order as a strip of colours, and their names by format.
Markup plan_html(const Json& record, const Json& plan) {
  const auto formats = plan.get<std::vector<std::string>>();
  Markup strip;
  for (const auto same : std::views::chunk_by(formats, std::equal_to()))
    strip += tag("span", {{"class", same.front()}, {"style", text("flex:{}", same.size())}});
  std::map<std::string, std::vector<std::string>> names;
  for (size_t i = 0; i < formats.size(); ++i)
    names[formats[i]].push_back(record.at("layers").at(i).at("name"));
  Markup lists;
  for (const auto& [format, layers] : names)
    lists +=
        element("p.note", format_badge(format) + text(" in {}: {}", counted(layers.size(), "layer"),
                                                      join_some(layers, 10)));
  return element("div.strip", strip) + lists;
}

/// One card for each point. The page's script shows that of the point under the pointer.
Markup point_cards(const RunView& run) {
  const std::vector<std::string> picks = shipped_picks(run);
  const size_t first = picks.empty()
                           ? run.top.front()
                           : run.record.at("picks").at(picks.front()).at("point").get<size_t>();
  Markup cards;
  for (size_t i = 0; i < run.points.size(); ++i) {
    const std::vector<std::string>& own = run.points[i].picks;
    Markup card = element(
        "p", element("b", point_name(run, i) + (own.empty() ? "" : text(" ({})", join(own)))) +
                 ": " + point_text(run, i));
    if (run.is_ours()) {
      const Json& point = run.record.at("points").at(i);
      card += plan_html(run.record, point.at("plan")) +
              element("pre", point.at("command").get<std::string>());
    }
    Attributes attributes{{"class", "card"}, {"data-plan", text("{}", i)}};
    if (i != first) attributes.emplace_back("hidden", "");
    cards += tag("div", attributes, card);
  }
  return cards;
}

class RunPage : Figures {
 public:
  explicit RunPage(const RunView& run) : run_(&run) {}

  Files draw() && {
    const RunView& run = *run_;
    Markup body = run.is_ours() ? verdict_section(run) : seqto_heading();
    body += front_section();
    if (const std::vector<Chart> steps = step_charts(run); !steps.empty())
      body += element("h2", "Step by step") + charts(steps);
    Markup tabs;
    Markup parts;
    for (const std::string& pick : shipped_picks(run)) {
      tabs += element("button", pick);
      parts += tag("section", {{"data-pick", pick}}, pick_section(pick));
    }
    if (!tabs.source().empty()) {
      body += element("nav", tabs) + parts;
      keep("picks", picks_table(run));
    }
    return finish(run.name, body);
  }

 private:
  Markup seqto_heading() const {
    return element("h1", run_->name) +
           element("p.lead", text("{} measured by SeQTO, not by onnxtune",
                                  counted(run_->points.size(), "step")));
  }

  Markup front_section() {
    const RunView& run = *run_;
    std::vector<std::string> objectives;
    for (const Objective objective : run.objectives) objectives.emplace_back(to_string(objective));
    return element("h2", "The front") +
           element("p.note",
                   text("{}Nearest the ideal in {}: {}. Point at a mark to see it below.",
                        run.is_ours()
                            ? "Each mark is a plan that was measured on the search samples, and "
                              "timed briefly: a latency within its noise of float counts as equal. "
                            : "",
                        join(objectives), top_text(run))) +
           charts(front_charts(run)) + point_cards(run) +
           element("details",
                   element("summary", "All points") + to_html(keep("points", points_table(run))));
  }

  Markup pick_section(const std::string& pick) {
    const Json& record = run_->record;
    const std::string shared =
        record.value("shared_probes", false)
            ? "; but in a model this deep, most layers show the mean of a few neighbours"
            : "";
    Markup part =
        element("h3", text("The layers of {}", pick)) +
        element("p.note",
                "Sensitivity is the output error that the layer's format causes alone" + shared +
                    ". "
                    "Weight dB is the weight against its rounded form, "
                    "local dB the layer's input against its own quantized form (in integer "
                    "layers), and "
                    "accumulated dB its result against the float model's. "
                    "A layer's time includes the operators without weights that follow it.") +
        charts(layer_charts(*run_, pick)) +
        to_html(keep(pick + "-layers", pick_layers_table(*run_, pick)));
    keep(pick + "-samples", samples_table(*run_, pick));
    Markup figures;
    for (const Json& sample : record.at("picks").at(pick).at("changed_samples"))
      figures += sample_figure(record, sample, "float_class");
    return part + element("h3", text("The held-out samples that {} changes most", pick)) +
           (figures.source().empty() ? element("p.note", "None changes.")
                                     : element("div.samples", figures));
  }

  const RunView* run_;
};

}  // namespace

Files draw_run(const RunView& run) { return RunPage(run).draw(); }

bool is_figure_name(const std::string& name) {
  std::vector<std::string> names{"points.csv", "picks.csv", "error-size.svg", "error-latency.svg",
                                 "size-latency.svg"};
  for (const char* figure : {"error", "size", "latency", "dissimilarity"})
    names.push_back(text("steps-{}.svg", figure));
  for (const char* pick : {"smallest", "fastest", "balanced"}) {
    for (const char* figure :
         {"bytes.svg", "time.svg", "sensitivity.svg", "errors.svg", "layers.csv", "samples.csv"})
      names.push_back(text("{}-{}", pick, figure));
  }
  return std::ranges::contains(names, name);
}

}  // namespace onnxtune
