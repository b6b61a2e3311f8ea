#include "report/diff_page.h"

#include <ranges>

#include "report/diff_figures.h"
#include "report/diff_words.h"
#include "report/summary.h"

namespace onnxtune {
namespace {

constexpr size_t kSamplesShown = 12;
/// The heat map is at its coldest from this SQNR up, and at its hottest at 0 dB.
constexpr double kColdDb = 100;

const Json* comparison_between(const Json& record, const Json& first, const Json& second) {
  for (const Json& pair : record.at("comparisons")) {
    if (std::minmax(pair.at("reference"), pair.at("other")) == std::minmax(first, second))
      return &pair;
  }
  return nullptr;
}

Markup heat_cell(const Json& pair) {
  const double db = pair.at("sqnr_db").at("estimate");
  const Json& found = pair.at("first_divergence");
  const std::string blamed =
      found.is_null() ? "" : "at fault: " + found.at("node").get<std::string>();
  const Json& agreement = pair.at("agreement");
  const std::string answers =
      agreement.is_null() ? "" : "top-1 " + percent_text(agreement.at("estimate"));
  return tag(
      "td",
      {{"class", "heat"},
       {"style", text("--heat:{:.0f}%", 100 - std::clamp(db, 0.0, kColdDb) * 100 / kColdDb)}},
      element("b", decibel_text(db)) + element("p", answers) + element("p", blamed));
}

Markup grid_html(const std::vector<std::string>& rows, const std::vector<std::string>& columns,
                 const std::function<Markup(size_t, size_t)>& cell) {
  Markup head = element("th", "");
  for (const std::string& column : columns) head += element("th", column);
  Markup body;
  for (size_t row = 0; row < rows.size(); ++row) {
    Markup cells = element("th", rows[row]);
    for (size_t column = 0; column < columns.size(); ++column) cells += cell(row, column);
    body += element("tr", cells);
  }
  return element("div.scroll", element("table.matrix", element("thead", element("tr", head)) +
                                                           element("tbody", body)));
}

std::vector<std::string> field_of_each(const Json& list, const char* key) {
  std::vector<std::string> values;
  for (const Json& item : list) values.push_back(item.at(key));
  return values;
}

/// Models by engines, against the reference; and cells by cells, if all pairs were compared.
Markup heat_maps(const Json& record) {
  const Json& cells = record.at("cells");
  const std::vector<std::string> engines = field_of_each(record.at("engines"), "spec");
  const auto against = [&](const Json& first, size_t second) {
    if (const Json* pair = comparison_between(record, first, second)) return heat_cell(*pair);
    const std::string status = cells.at(second).at("status");
    if (status == "ran")
      return element("td.idle", first == record.at("reference") ? "reference" : "");
    return status == "failed" ? element("td.failed", "failed")
                              : element("td.idle", "not for this engine");
  };
  Markup maps = grid_html(field_of_each(record.at("models"), "name"), engines,
                          [&](size_t model, size_t engine) {
                            return against(record.at("reference"), model * engines.size() + engine);
                          });
  const Json& pairs = record.at("comparisons");
  if (pairs.empty() || pairs.back().at("reference") == record.at("reference")) return maps;
  std::vector<size_t> ran;
  std::vector<std::string> names;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].at("status") != "ran") continue;
    ran.push_back(i);
    names.push_back(cells[i].at("name"));
  }
  return maps + element("h3", "All pairs") +
         grid_html(names, names,
                   [&](size_t row, size_t column) { return against(ran[row], ran[column]); });
}

Markup paragraphs(std::string_view selector, const std::vector<std::string>& sentences) {
  Markup all;
  for (const std::string& sentence : sentences) all += element(selector, sentence);
  return all;
}

Markup layers_section(const Json& pair, const std::string& prefix, Figures& figures) {
  const std::vector<std::string> sentences = layer_sentences(pair);
  if (sentences.empty()) return {};
  Markup card = element("p", element("b", sentences.front())) +
                paragraphs("p", {sentences.begin() + 1, sentences.end()});
  if (const Json& reduced = pair.at("reduced"); !reduced.is_null()) {
    card += element("p",
                    text("Reduced to {}. This shows it:", join_some(reduced.at("operators"), 12))) +
            element("pre", reduced.at("command").get<std::string>());
  }
  Markup part = element("div.card", card);
  if (pair.at("layers").is_null()) return part;
  figures.keep(prefix + "layer-samples", layer_samples_table(pair));
  return part +
         element(
             "p.note",
             text("On {}. A layer's own error is what it makes when both sides get the reference's "
                  "input to it; inherited is what the other side's own input adds; total is both. "
                  "Mean, "
                  "deviation and max are of the total's absolute value. Contrast is how far the "
                  "mean "
                  "of the samples that disagree lies above that of the rest, in deviations.",
                  counted(pair.at("layer_samples").size(), "sample"))) +
         figures.charts(compared_layer_charts(pair, prefix)) +
         to_html(figures.keep(prefix + "layers", compared_layers_table(pair)));
}

Markup comparison_section(const Json& record, size_t index, Figures& figures) {
  const Json& pair = record.at("comparisons").at(index);
  const std::string prefix = text("diff-{}-", index + 1);
  Markup part = element("h3", text("{} against {}", cell_name(record, pair.at("other")),
                                   cell_name(record, pair.at("reference"))));
  part += paragraphs("p.note", comparison_notes(pair));
  part += layers_section(pair, prefix, figures);
  figures.keep(prefix + "disagreements", disagreements_table(pair));
  const Json& samples = pair.at("disagreements");
  if (samples.empty()) return part + element("p", "No sample disagrees.");
  Markup shown;
  for (const Json& sample : std::views::take(samples, kSamplesShown))
    shown += sample_figure(record, sample, "reference_class");
  return part +
         element("h3", samples.size() > kSamplesShown
                           ? text("The worst of the {} samples that disagree", samples.size())
                           : "The samples that disagree") +
         element("div.samples", shown);
}

}  // namespace

Files draw_diff(const Json& record) {
  const std::string title = join_some(field_of_each(record.at("models"), "name"), 3);
  const Json& pairs = record.at("comparisons");
  const Json& reference = record.at("reference");
  Markup body = element("h1", title);
  if (!reference.is_null()) {
    body += element("p.lead", text("Against {}, on {}", cell_name(record, reference),
                                   counted(record.at("data").at("samples"), "sample")));
  }
  if (!pairs.empty() && !pairs[0].at("budget").is_null())
    body += element("p", "Budget: " + budget_text(pairs[0].at("budget")));
  if (record.at("keeps_budget") == Json(false))
    body += element("p.alert", record.at("failure").get<std::string>());
  Figures figures;
  body +=
      paragraphs("p.alert", cell_alerts(record)) + heat_maps(record) +
      element("p.note",
              "The colour follows the worst output's SQNR: blue from 100 dB up, and red at 0 dB.") +
      warnings_html(record);
  const DataTable comparisons = figures.keep("diff-comparisons", comparisons_table(record));
  if (!pairs.empty()) body += element("h2", "Comparisons") + to_html(comparisons);
  body +=
      element("details",
              element("summary", "Engines and latency") +
                  to_html(figures.keep("diff-cells", cells_table(record))) +
                  element("p.note", text("Medians with {}; each end holds with {:g}% confidence.",
                                         counted(record.at("threads"), "thread"),
                                         record.at("confidence").get<double>() * 100)));
  Markup tabs;
  Markup sections;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const std::string tab = text("#{}", i + 1);
    tabs += element("button", tab);
    const Markup section = comparison_section(record, i, figures);
    sections += pairs.size() > 1 ? tag("section", {{"data-pick", tab}}, section)
                                 : element("section", section);
  }
  return figures.finish(title,
                        body + (pairs.size() > 1 ? element("nav", tabs) : Markup()) + sections);
}

}  // namespace onnxtune
