#include "report/across_samples.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/indices.h"
#include "base/text.h"
#include "report/number_text.h"

namespace onnxtune::reporting {
namespace {

constexpr size_t kLeadingLayersNamed = 3;

Series line_of_sample(const results::Comparison& pair, size_t sample) {
  const auto& [name, agrees] = pair.layer_samples[sample];
  Series line{agrees ? "a sample that agrees" : "one that disagrees", agrees ? "front" : "pick",
              Series::Kind::kThread};
  for (size_t i = 0; i < pair.layers.size(); ++i) {
    const auto& each = pair.layers[i].per_sample;
    if (each && sample < each->mean.size() && std::isfinite(each->mean[sample]))
      line.marks.push_back({static_cast<double>(i + 1), each->mean[sample], name});
  }
  return line;
}

Chart lines_of_samples(const results::Comparison& pair, std::string file) {
  Chart chart{std::move(file),
              "The difference on each sample, and in the weights",
              {"layer", Axis::Scale::kWholeNumbers},
              {"mean absolute difference", Axis::Scale::kLog}};
  chart.width = 1100;
  chart.height = 420;
  // Those that disagree are drawn last, to lie on top.
  for (const bool agrees : {true, false}) {
    for (size_t i = 0; i < pair.layer_samples.size(); ++i) {
      if (pair.layer_samples[i].agrees == agrees) chart.series.push_back(line_of_sample(pair, i));
    }
  }
  Series& weights = chart.series_named("weights", "accumulated", Series::Kind::kDots);
  for (size_t i = 0; i < pair.layers.size(); ++i) {
    const results::ComparedLayer& layer = pair.layers[i];
    if (!layer.weights || !std::isfinite(layer.weights->mean)) continue;
    weights.marks.push_back({static_cast<double>(i + 1), layer.weights->mean,
                             text("{}: {}", layer.name, three_digits(layer.weights->mean))});
  }
  return chart;
}

DataTable sample_pairs_table(const results::Comparison& pair) {
  DataTable table;
  for (const char* key : {"disagreeing", "agreeing", "rank", "number", "layer",
                          "mean_if_disagreeing", "mean_if_agreeing", "gap"})
    table.headings.push_back({key});
  for (const results::SamplePair& samples : pair.sample_pairs) {
    for (size_t rank = 0; rank < samples.layers.size(); ++rank) {
      const results::SamplePair::Layer& one = samples.layers[rank];
      table.rows.push_back({text_cell(pair.layer_samples[samples.disagreeing].name),
                            text_cell(pair.layer_samples[samples.agreeing].name),
                            count_cell(rank + 1), count_cell(one.layer + 1),
                            text_cell(pair.layers[one.layer].name), number_cell(one.disagreeing),
                            number_cell(one.agreeing), number_cell(one.gap)});
    }
  }
  return table;
}

/// A row for each pair. Layers go by their numbers, since ten names would not fit in one.
Markup sample_pairs_html(const results::Comparison& pair) {
  size_t ranks = 0;
  for (const results::SamplePair& samples : pair.sample_pairs)
    ranks = std::max(ranks, samples.layers.size());
  Markup head = element("th", "Disagrees") + element("th", "Agrees");
  for (size_t rank = 1; rank <= ranks; ++rank) head += element("th.number", std::to_string(rank));
  Markup rows;
  for (const results::SamplePair& samples : pair.sample_pairs) {
    Markup cells;
    for (const size_t sample : {samples.disagreeing, samples.agreeing}) {
      const std::string& name = pair.layer_samples[sample].name;
      cells += tag("td", {{"title", name}}, fs::path(name).filename().string());
    }
    for (const results::SamplePair::Layer& one : samples.layers) {
      cells += tag(
          "td", {{"class", "number"}, {"title", pair.layers[one.layer].name}},
          element("b", text("#{}", one.layer + 1)) + element("p.note", text("{:+.2g}", one.gap)));
    }
    for (size_t rank = samples.layers.size(); rank < ranks; ++rank) cells += element("td", "");
    rows += element("tr", cells);
  }
  return scrolling_table("table.pairs", head, rows);
}

}  // namespace

std::string sample_pairs_sentence(const results::Comparison& pair) {
  std::vector<size_t> leads(pair.layers.size());
  for (const results::SamplePair& samples : pair.sample_pairs) {
    if (!samples.layers.empty()) ++leads[samples.layers.front().layer];
  }
  std::vector<size_t> order = indices(leads.size());
  std::erase_if(order, [&](size_t layer) { return leads[layer] == 0; });
  if (order.empty()) return {};
  std::ranges::stable_sort(order, std::greater(), [&](size_t layer) { return leads[layer]; });
  std::vector<std::string> named;
  for (const size_t layer : std::views::take(order, kLeadingLayersNamed))
    named.push_back(text("{} (in {})", pair.layers[layer].name, leads[layer]));
  return text("In {} of a sample that disagrees and one that does not, the two differ most at {}.",
              counted(pair.sample_pairs.size(), "pair"), join(named));
}

Markup across_samples_html(const results::Comparison& pair, const std::string& prefix,
                           Figures& figures) {
  const auto differs = [](const results::ComparedLayer& layer) {
    return layer.per_sample && layer.activations && layer.activations->mean > 0;
  };
  if (std::ranges::none_of(pair.layers, differs)) return {};
  Markup chart =
      element("h3", "Across samples") +
      element("div.one-chart", figures.charts({lines_of_samples(pair, prefix + "lines")}));
  if (pair.sample_pairs.empty()) return chart;
  figures.keep(prefix + "sample-pairs", sample_pairs_table(pair));
  return chart +
         element("p.note",
                 "For each pair of samples, the layers where their mean differences lie furthest "
                 "apart, and by how much the one that disagrees lies above the other. Point at a "
                 "layer's number for its name.") +
         sample_pairs_html(pair);
}

}  // namespace onnxtune::reporting
