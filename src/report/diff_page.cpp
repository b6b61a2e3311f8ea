#include <algorithm>
#include <functional>
#include <ranges>

#include "base/text.h"
#include "report/across_samples.h"
#include "report/diff_figures.h"
#include "report/diff_words.h"
#include "report/number_text.h"
#include "report/pages.h"
#include "report/sample_figures.h"
#include "report/task_words.h"

namespace onnxtune::reporting {
namespace {

constexpr size_t kSamplesShown = 12;
/// The heat map is at its coldest from this SQNR up, and at its hottest at 0 dB.
constexpr double kColdDb = 100;

Markup heat_cell(const results::Comparison& pair) {
  const double db = estimate_of(pair, "sqnr_db").value_or(-results::kExactDb);
  const std::string blamed =
      pair.first_divergence ? "at fault: " + pair.first_divergence->node : "";
  const std::optional<double> agreement = estimate_of(pair, "agreement");
  const std::string answers =
      agreement ? agreement_title(pair.scoring) + " " + percent_text(*agreement) : "";
  return tag(
      "td",
      {{"class", "heat"},
       {"style", text("--heat:{:.0f}%", 100 - std::clamp(db, 0.0, kColdDb) * 100 / kColdDb)}},
      element("b", decibel_text(db)) + element("p", answers) + element("p", blamed));
}

Markup grid_html(const std::vector<std::string>& rows, const std::vector<std::string>& columns,
                 const std::function<Markup(size_t, size_t)>& cell) {
  Markup body;
  for (size_t row = 0; row < rows.size(); ++row) {
    Markup cells = element("th", rows[row]);
    for (size_t column = 0; column < columns.size(); ++column) cells += cell(row, column);
    body += element("tr", cells);
  }
  return scrolling_table("table.matrix", element("th", "") + elements("th", columns), body);
}

Markup matrix_cell(const DiffResult& diff, std::optional<size_t> first, size_t second) {
  for (const results::Comparison& pair : diff.comparisons) {
    if (first && std::minmax(pair.reference, pair.other) == std::minmax(*first, second))
      return heat_cell(pair);
  }
  const results::Status status = diff.cells[second].status;
  if (status == results::Status::kRan)
    return element("td.idle", first == diff.reference ? "reference" : "");
  return status == results::Status::kFailed ? element("td.failed", "failed")
                                            : element("td.idle", "not for this engine");
}

/// Models by engines, against the reference; and cells by cells, if all pairs were compared.
Markup heat_maps(const DiffResult& diff, const std::vector<std::string>& models) {
  std::vector<std::string> engines;
  for (const results::Engine& engine : diff.engines) engines.push_back(engine.spec);
  Markup maps = grid_html(models, engines, [&](size_t model, size_t engine) {
    return matrix_cell(diff, diff.reference, model * engines.size() + engine);
  });
  if (diff.comparisons.empty() || diff.comparisons.back().reference == diff.reference) return maps;
  std::vector<size_t> ran;
  std::vector<std::string> names;
  for (size_t i = 0; i < diff.cells.size(); ++i) {
    if (diff.cells[i].status != results::Status::kRan) continue;
    ran.push_back(i);
    names.push_back(diff.cells[i].name);
  }
  return maps + element("h3", "All pairs") +
         grid_html(names, names, [&](size_t row, size_t column) {
           return matrix_cell(diff, ran[row], ran[column]);
         });
}

Markup layers_section(const results::Comparison& pair, const std::string& prefix,
                      Figures& figures) {
  const std::vector<std::string> sentences = layer_sentences(pair);
  if (sentences.empty()) return {};
  Markup card = element("p", element("b", sentences.front())) +
                elements("p", std::span(sentences).subspan(1));
  if (pair.reduced) {
    card += element("p",
                    text("Reduced to {}. This shows it:", join_some(pair.reduced->operators, 12))) +
            element("pre", pair.reduced->command);
  }
  if (pair.layers.empty()) return element("div.card", card);
  figures.keep(prefix + "layer-samples", layer_samples_table(pair));
  const std::string legend = text(
      "On {}. A layer's own error is what it makes when both sides get the reference's input to "
      "it; inherited is what the other side's own input adds; total is both. Mean, deviation and "
      "max are of the total's absolute value. Contrast is how far the mean of the samples that "
      "disagree lies above that of the rest, in deviations.",
      counted(pair.layer_samples.size(), "sample"));
  return element("div.card", card) + element("p.note", legend) +
         figures.charts(compared_layer_charts(pair, prefix)) +
         to_html(figures.keep(prefix + "layers", compared_layers_table(pair))) +
         across_samples_html(pair, prefix, figures);
}

Markup comparison_section(const DiffResult& diff, size_t index, Figures& figures) {
  const results::Comparison& pair = diff.comparisons[index];
  const std::string prefix = text("diff-{}-", index + 1);
  Markup part = element("h3", pair_name(diff, pair)) + elements("p.note", comparison_notes(pair));
  part += layers_section(pair, prefix, figures);
  figures.keep(prefix + "disagreements", disagreements_table(pair));
  const auto& samples = pair.disagreements;
  const SideNames sides{diff.cells[pair.reference].name, diff.cells[pair.other].name};
  part += classes_html(pair.classes, sides, prefix + "classes", figures);
  if (samples.empty()) return part + element("p", "No sample disagrees.");
  return part +
         element("h3", samples.size() > kSamplesShown
                           ? text("The worst of the {} samples that disagree", samples.size())
                           : "The samples that disagree") +
         samples_html({std::from_range, std::views::take(samples, kSamplesShown)}, diff.thumbnails,
                      sides);
}

}  // namespace

Files draw_diff(const DiffResult& diff) {
  std::vector<std::string> models;
  for (const DiffResult::Model& model : diff.compared_models) models.push_back(model.name);
  const std::string title = join_some(models, 3);
  const std::vector<results::Comparison>& pairs = diff.comparisons;
  Markup body = element("h1", title);
  if (diff.reference) {
    body += element("p.lead", text("Against {}, on {}", diff.cells[*diff.reference].name,
                                   counted(diff.data.samples, "sample")));
  }
  if (const std::string budget = budget_line(diff); !budget.empty()) body += element("p", budget);
  if (const auto scoring = first_scoring(diff)) body += element("p.note", roles_sentence(*scoring));
  if (diff.keeps_budget == false) body += element("p.alert", diff.failure);
  Figures figures;
  body +=
      elements("p.alert", cell_alerts(diff)) + heat_maps(diff, models) +
      element("p.note",
              "The colour follows the worst output's SQNR: blue from 100 dB up, and red at 0 dB.") +
      warnings_html(diff);
  const DataTable comparisons = figures.keep("diff-comparisons", comparisons_table(diff));
  if (!pairs.empty()) body += element("h2", "Comparisons") + to_html(comparisons);
  body +=
      element("details",
              element("summary", "Engines and latency") +
                  to_html(figures.keep("diff-cells", cells_table(diff))) +
                  element("p.note", text("Medians with {}; each end holds with {:g}% confidence.",
                                         counted(diff.threads, "thread"), diff.confidence * 100)));
  Markup tabs;
  Markup sections;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const std::string tab = text("#{}", i + 1);
    tabs += element("button", tab);
    const Markup section = comparison_section(diff, i, figures);
    sections += pairs.size() > 1 ? tag("section", {{"data-pick", tab}}, section)
                                 : element("section", section);
  }
  return figures.finish(title,
                        body + (pairs.size() > 1 ? element("nav", tabs) : Markup()) + sections);
}

}  // namespace onnxtune::reporting
