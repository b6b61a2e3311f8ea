#include "report/page_parts.h"

#include "base/text.h"
#include "report/style.h"

namespace onnxtune::reporting {

Markup Figures::charts(const std::vector<Chart>& list) {
  Markup drawn;
  for (const Chart& chart : list) {
    files_[fs::path(kFiguresFolder) / (chart.file + ".svg")] = to_svg_file(chart);
    drawn += to_svg(chart);
  }
  return element("div.charts", drawn);
}

DataTable Figures::keep(const std::string& name, DataTable table) {
  files_[fs::path(kFiguresFolder) / (name + ".csv")] = to_csv(table);
  return table;
}

Files Figures::finish(const std::string& title, const Markup& body) {
  files_[kPageFile] = html_page(title + " - onnxtune", body);
  return std::move(files_);
}

Markup warnings_html(const Result& result) {
  if (result.warnings.empty()) return {};
  return tag("details", {{"open", ""}},
             element("summary", counted(result.warnings.size(), "warning")) +
                 element("ul.note", elements("li", result.warnings)));
}

Markup sample_figure(const results::ChangedSample& sample,
                     const std::vector<std::string>& thumbnails) {
  Markup caption =
      tag("p", {{"title", sample.name}}, element("b", fs::path(sample.name).filename().string()));
  if (const std::optional<int64_t> before = sample.reference_class) {
    const std::string after = sample.top_class ? std::to_string(*sample.top_class) : "null";
    caption += before == sample.top_class
                   ? element("p", "still class " + after)
                   : element("p.estimated", text("class {} → {}", *before, after));
    if (sample.label) caption += element("p.note", text("labelled {}", *sample.label));
    if (sample.kl_divergence)
      caption += element("p.note", text("KL {:.2g}", *sample.kl_divergence));
  }
  caption += element("p.note", text("{:.1f} dB", sample.sqnr_db));
  Markup picture;
  if (sample.thumbnail) {
    picture = tag(
        "img", {{"alt", ""}, {"src", "data:image/jpeg;base64," + thumbnails[*sample.thumbnail]}});
  }
  return element("figure", picture + element("figcaption", caption));
}

}  // namespace onnxtune::reporting
