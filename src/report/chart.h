#pragma once

#include <cstdint>
#include <optional>

#include "report/markup.h"

namespace onnxtune::reporting {

struct Axis {
  enum class Scale : std::uint8_t { kLinear, kFromZero, kWholeNumbers, kLog };
  std::string title;
  Scale scale = Scale::kLinear;  ///< A log axis shows zero too, in a place of its own.
  std::string suffix;
  std::vector<double> reach;  ///< Values that the axis spans even with no mark there.
};

struct Mark {
  double x = 0;
  double y = 0;
  std::string tip;
  std::optional<size_t> point;  ///< The plan that a page shows when the mark is pointed at.
  std::string label;
};

struct Series {
  /// A thread is one of many thin lines. It has no dots, and the tip of its first mark.
  enum class Kind : std::uint8_t { kDots, kLine, kStairs, kBars, kThread };
  std::string name;   ///< For the legend, which has each name once; may be empty.
  std::string style;  ///< A class in chart_style().
  Kind kind = Kind::kDots;
  std::vector<Mark> marks;
};

struct Chart {
  struct Rule {
    double y = 0;
    std::string label;
  };
  std::string file;  ///< Without a folder or an extension.
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  std::optional<Rule> rule;
  double height = 340;
  double width = 540;

  bool empty() const;
  /// The series of that name, added if it is new.
  Series& series_named(const std::string& name, const std::string& style, Series::Kind kind);
};

/// For a page, which must hold chart_style().
Markup to_svg(const Chart& chart);

std::string to_svg_file(const Chart& chart);

}  // namespace onnxtune::reporting
