#include "report/markup.h"

#include "base/text.h"

namespace onnxtune::reporting {

Markup::Markup(const std::string& words) {
  for (const char c : words) {
    switch (c) {
      case '&': source_ += "&amp;"; break;
      case '<': source_ += "&lt;"; break;
      case '>': source_ += "&gt;"; break;
      case '"': source_ += "&quot;"; break;
      default:
        source_ += static_cast<unsigned char>(c) < 0x20 ? ' ' : c;  // XML allows few of these.
    }
  }
}

Markup Markup::trusted(std::string_view source) {
  Markup markup;
  markup.source_ = source;
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  source_ += more.source_;
  return *this;
}

Markup tag(std::string_view name, const Attributes& attributes, const Markup& content) {
  std::string source = text("<{}", name);
  for (const auto& [key, value] : attributes)
    source += text(R"( {}="{}")", key, Markup(value).source());
  const bool is_void = name == "img" || name == "meta";
  return Markup::trusted(source + (is_void ? ">" : text(">{}</{}>", content.source(), name)));
}

Markup element(std::string_view selector, const Markup& content) {
  const size_t dot = selector.find('.');
  if (dot == std::string_view::npos) return tag(selector, {}, content);
  return tag(selector.substr(0, dot), {{"class", std::string(selector.substr(dot + 1))}}, content);
}

Markup elements(std::string_view selector, std::span<const std::string> texts) {
  Markup all;
  for (const std::string& words : texts) all += element(selector, words);
  return all;
}

Markup scrolling_table(std::string_view selector, const Markup& head, const Markup& rows) {
  return element("div.scroll",
                 element(selector, element("thead", element("tr", head)) + element("tbody", rows)));
}

}  // namespace onnxtune::reporting
