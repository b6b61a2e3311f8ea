#include "report/style.h"

#include <algorithm>

#include "base/embedded_files.h"
#include "base/error.h"

namespace onnxtune::reporting {
namespace {

constexpr std::string_view kPageStart = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="onnxtune">)";

constexpr std::string_view kPageHead = R"(
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,">
)";

/// A file of assets/, from a new line.
Markup asset(std::string_view name) {
  const auto file = std::ranges::find(page_assets(), name, &EmbeddedFile::name);
  ensure(file != page_assets().end(), "an embedded file of that name");
  return Markup::trusted("\n") + Markup::trusted(file->contents);
}

}  // namespace

Markup chart_style() { return asset("chart.css"); }

std::string format_style(const std::string& format) {
  static const std::string css = chart_style().source();
  return css.contains("." + format + " {") || css.contains("." + format + ",") ? format : "float";
}

std::string html_page(const std::string& title, const Markup& body) {
  const Markup page =
      Markup::trusted(kPageStart) + Markup::trusted(kPageHead) + element("title", title) +
      element("style", chart_style() + asset("page.css")) + Markup::trusted("</head>") +
      element("body", element("main", body) + element("script", asset("page.js")));
  return page.source() + "</html>\n";
}

}  // namespace onnxtune::reporting
