#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxtune::reporting {

/// HTML or SVG. A string that becomes Markup is escaped, so names from users' files stay text.
class Markup {
 public:
  Markup() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Markup(const std::string& words);
  Markup(const char* words) : Markup(std::string(words)) {}
  // NOLINTEND(google-explicit-constructor)

  /// For our own constants only.
  static Markup trusted(std::string_view source);

  Markup& operator+=(const Markup& more);
  friend Markup operator+(Markup first, const Markup& second) { return std::move(first += second); }
  const std::string& source() const { return source_; }

 private:
  std::string source_;
};

using Attributes = std::vector<std::pair<std::string_view, std::string>>;

Markup tag(std::string_view name, const Attributes& attributes, const Markup& content = {});

/// An element with at most a class: "p" or "p.note".
Markup element(std::string_view selector, const Markup& content);

/// One such element for each text.
Markup elements(std::string_view selector, std::span<const std::string> texts);

/// A table that scrolls where it is too wide. `head` has the cells of its first row.
Markup scrolling_table(std::string_view selector, const Markup& head, const Markup& rows);

}  // namespace onnxtune::reporting
