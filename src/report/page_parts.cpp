#include "report/page_parts.h"

#include <openssl/evp.h>

#include "data/image/resize.h"
#include "report/style.h"

namespace onnxtune {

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

Markup warnings_html(const Json& record) {
  Markup warnings;
  for (const Json& warning : record.at("warnings"))
    warnings += element("li", warning.get<std::string>());
  if (record.at("warnings").empty()) return {};
  return tag("details", {{"open", ""}},
             element("summary", counted(record.at("warnings").size(), "warning")) +
                 element("ul.note", warnings));
}

std::string thumbnail_of(const Image& image) {
  constexpr size_t kThumbnailSide = 112;
  const size_t longest = std::max({image.width, image.height, kThumbnailSide});
  const auto shrunk = [&](size_t side) {
    return std::max<size_t>(1, side * kThumbnailSide / longest);
  };
  const std::string jpeg =
      encode_jpeg(resize(image, shrunk(image.width), shrunk(image.height)), 75);
  std::vector<unsigned char> base64((jpeg.size() + 2) / 3 * 4 + 1);
  const int size =
      EVP_EncodeBlock(base64.data(), reinterpret_cast<const unsigned char*>(jpeg.data()),
                      static_cast<int>(jpeg.size()));
  return {base64.begin(), base64.begin() + size};
}

Markup sample_figure(const Json& record, const Json& sample, const char* reference_key) {
  const std::string name = sample.at("name");
  Markup caption = tag("p", {{"title", name}}, element("b", fs::path(name).filename().string()));
  if (const Json& before = sample.at(reference_key); !before.is_null()) {
    const Json& after = sample.at("class");
    caption += element(before == after ? "p" : "p.estimated",
                       before == after ? text("still class {}", before.dump())
                                       : text("class {} → {}", before.dump(), after.dump()));
    if (!sample.at("label").is_null())
      caption += element("p.note", "labelled " + sample.at("label").dump());
    caption += element("p.note", text("KL {:.2g}", sample.at("kl_divergence").get<double>()));
  }
  caption += element("p.note", text("{:.1f} dB", sample.at("sqnr_db").get<double>()));
  Markup picture;
  if (const Json& index = sample.at("thumbnail"); !index.is_null()) {
    picture = tag(
        "img", {{"alt", ""},
                {"src", "data:image/jpeg;base64," +
                            record.at("thumbnails").at(index.get<size_t>()).get<std::string>()}});
  }
  return element("figure", picture + element("figcaption", caption));
}

}  // namespace onnxtune
