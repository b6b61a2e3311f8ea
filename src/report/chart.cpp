#include "report/chart.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.h"
#include "report/style.h"

namespace onnxtune::reporting {
namespace {

constexpr double kLeft = 76;
constexpr double kBeside = 16;
constexpr double kTop = 56;
constexpr double kBelow = 46;
constexpr double kLetterWidth = 6.6;

std::string coordinate(double value) { return text("{:.1f}", value); }

/// Maps values to pixels, from `start` to `end`.
class Ruler {
 public:
  Ruler(const Axis& axis, std::vector<double> values, double start, double end)
      : log_(axis.scale == Axis::Scale::kLog), start_(start), end_(end) {
    has_zero_ = log_ && std::erase_if(values, [](double value) { return value <= 0; }) > 0;
    if (axis.scale == Axis::Scale::kFromZero) values.push_back(0);
    values.append_range(axis.reach);
    if (values.empty()) values.push_back(1);
    low_ = along(std::ranges::min(values));
    high_ = along(std::ranges::max(values));
    const bool whole = axis.scale == Axis::Scale::kWholeNumbers;
    const double margin = high_ - low_ > 1e-6 * std::abs(high_)
                              ? (high_ - low_) * 0.07
                              : std::max(std::abs(high_) * 0.1, 0.1);
    high_ += whole ? 0.6 : margin;
    if (axis.scale != Axis::Scale::kFromZero) low_ -= whole ? 0.6 : margin;
    least_step_ = whole ? 1 : 0;
  }

  double operator()(double value) const {
    constexpr double kZeroBand = 0.13;
    double share = log_ && value <= 0 ? 0 : (along(value) - low_) / (high_ - low_);
    if (has_zero_) share = value <= 0 ? kZeroBand / 3 : kZeroBand + share * (1 - kZeroBand);
    return start_ + share * (end_ - start_);
  }

  std::vector<double> ticks() const {
    std::vector<double> ticks(has_zero_ ? 1 : 0);
    if (log_ && high_ - low_ > 0.5) {
      const int stride = static_cast<int>((high_ - low_) / 6) + 1;
      for (int power = static_cast<int>(std::floor(low_)); power <= high_; power += stride) {
        for (const double digit : log_digits()) {
          const double at = power + std::log10(digit);
          if (at >= low_ && at <= high_) ticks.push_back(std::pow(10, at));
        }
      }
      return ticks;
    }
    const double low = log_ ? std::pow(10, low_) : low_;
    const double high = log_ ? std::pow(10, high_) : high_;
    const double rough = std::max((high - low) / 6, least_step_);
    const double unit = std::pow(10, std::floor(std::log10(rough)));
    const double step = unit * (rough <= unit       ? 1
                                : rough <= 2 * unit ? 2
                                : rough <= 5 * unit ? 5
                                                    : 10);
    const double first = std::ceil(low / step);
    for (int i = 0; i < 8 && (first + i) * step <= high; ++i) ticks.push_back((first + i) * step);
    return ticks;
  }

 private:
  std::vector<double> log_digits() const {
    if (high_ - low_ < 1.1) return {1, 1.5, 2, 3, 5, 7};
    if (high_ - low_ < 2.2) return {1, 2, 5};
    return {1};
  }

  double along(double value) const { return log_ ? std::log10(value) : value; }

  bool log_;
  bool has_zero_ = false;
  double start_;
  double end_;
  double low_ = 0;
  double high_ = 1;
  double least_step_ = 0;
};

Markup svg_text(double x, double y, const std::string& style, const std::string& words) {
  return tag("text", {{"x", coordinate(x)}, {"y", coordinate(y)}, {"class", style}}, words);
}

Markup svg_path(const std::string& style, const std::string& steps) {
  return tag("path", {{"class", style}, {"d", steps}});
}

std::vector<double> values_along(const Chart& chart, double Mark::* along) {
  std::vector<double> values;
  for (const Series& series : chart.series) {
    for (const Mark& mark : series.marks) values.push_back(mark.*along);
  }
  if (chart.rule && along == &Mark::y) values.push_back(chart.rule->y);
  return values;
}

class Drawing {
 public:
  explicit Drawing(const Chart& chart)
      : chart_(&chart),
        right_(chart.width - kBeside),
        bottom_(chart.height - kBelow),
        x_(chart.x, values_along(chart, &Mark::x), kLeft, right_),
        y_(chart.y, values_along(chart, &Mark::y), bottom_, kTop) {}

  Markup draw(const Markup& style) {
    Markup parts = style +
                   tag("rect", {{"class", "paper"}, {"width", "100%"}, {"height", "100%"}}) +
                   svg_text(12, 20, "title", chart_->title) + legend() + axes();
    if (chart_->rule) parts += rule(*chart_->rule);
    for (const Series& series : chart_->series)
      parts += tag("g", {{"class", series.style}}, marks(series));
    for (const Series& series : chart_->series) {
      for (const Mark& mark : series.marks) parts += label(mark);
    }
    return tag("svg",
               {{"xmlns", "http://www.w3.org/2000/svg"},
                {"class", "chart"},
                {"aria-label", chart_->title},
                {"viewBox", text("0 0 {} {}", chart_->width, chart_->height)}},
               parts);
  }

 private:
  struct Box {
    double x, y, width;
  };

  Markup rule(const Chart::Rule& line) {
    const double width = kLetterWidth * static_cast<double>(line.label.size());
    const double y = y_(line.y);
    const std::array<Box, 4> places{{{right_ - width, y - 9, width},
                                     {right_ - width, y + 10, width},
                                     {kLeft, y - 9, width},
                                     {kLeft, y + 10, width}}};
    return svg_path("rule", text("M{} {:.1f}H{}", kLeft, y, right_)) +
           place(line.label, "rule-label", places);
  }

  Markup place(const std::string& words, const std::string& style, std::span<const Box> places) {
    const Box best = std::ranges::min(places, {}, [&](const Box& box) { return crowding(box); });
    labels_.push_back(best);
    return svg_text(best.x, best.y + 4, style, words);
  }

  Markup legend() const {
    Markup parts;
    double x = 12;
    std::set<std::string> named;
    for (const Series& series : chart_->series) {
      if (series.name.empty() || series.marks.empty() || !named.insert(series.name).second)
        continue;
      parts += tag("g", {{"class", series.style}},
                   tag("circle", {{"cx", coordinate(x + 5)}, {"cy", "36"}, {"r", "4"}}));
      parts += svg_text(x + 14, 40, "soft", series.name);
      x += 28 + kLetterWidth * static_cast<double>(series.name.size());
    }
    return parts;
  }

  Markup axes() const {
    Markup parts;
    const auto name = [](double tick, const Axis& axis) {
      return text("{:.5g}{}", tick + 0.0, axis.suffix);
    };
    for (const double tick : y_.ticks()) {
      parts += svg_path("grid", text("M{} {:.1f}H{}", kLeft, y_(tick), right_));
      parts += svg_text(kLeft - 6, y_(tick) + 4, "end soft", name(tick, chart_->y));
    }
    for (const double tick : x_.ticks()) {
      parts += svg_path("axis", text("M{:.1f} {}v4", x_(tick), bottom_));
      parts += svg_text(x_(tick), bottom_ + 17, "middle soft", name(tick, chart_->x));
    }
    return parts + svg_path("axis", text("M{} {}H{}", kLeft, bottom_, right_)) +
           svg_text((kLeft + right_) / 2, chart_->height - 10, "middle soft", chart_->x.title) +
           tag("g", {{"transform", "rotate(-90)"}},
               svg_text(-(kTop + bottom_) / 2, 16, "middle soft", chart_->y.title));
  }

  Markup marks(const Series& series) const {
    Markup parts;
    std::string steps;
    for (const Mark& mark : series.marks) {
      const double x = x_(mark.x);
      const double y = y_(mark.y);
      const bool stair = series.kind == Series::Kind::kStairs && !steps.empty();
      steps += text("{}{:.1f}{}{:.1f}",
                    steps.empty() ? "M"
                    : stair       ? "H"
                                  : "L",
                    x, stair ? "V" : " ", y);
      const Markup tip = element("title", mark.tip);
      if (series.kind == Series::Kind::kBars) {
        const double width = std::min(0.8 * (x_(1) - x_(0)), 36.0);
        const double height = std::max(bottom_ - y, 1.0);
        parts += tag("rect",
                     {{"x", coordinate(x - width / 2)},
                      {"y", coordinate(bottom_ - height)},
                      {"width", text("{:.2f}", width)},
                      {"height", coordinate(height)}},
                     tip);
      } else if (series.kind == Series::Kind::kDots || series.kind == Series::Kind::kLine) {
        const char* radius = series.kind == Series::Kind::kLine ? "3"
                             : mark.label.empty()               ? "4.5"
                                                                : "6.5";
        Attributes attributes{{"cx", coordinate(x)}, {"cy", coordinate(y)}, {"r", radius}};
        if (mark.point)
          attributes.insert(attributes.end(),
                            {{"data-point", text("{}", *mark.point)}, {"tabindex", "0"}});
        parts += tag("circle", attributes, tip);
      }
    }
    if (series.kind == Series::Kind::kThread && !steps.empty()) {
      // Its round cap shows a thread that has only one mark.
      return tag("path", {{"class", "thread"}, {"d", steps + "h0"}},
                 element("title", series.marks.front().tip));
    }
    const bool joined = series.kind == Series::Kind::kLine || series.kind == Series::Kind::kStairs;
    return joined && !steps.empty() ? svg_path("joint", steps) + parts : parts;
  }

  /// Beside its mark, in the place that covers the fewest marks and labels.
  Markup label(const Mark& mark) {
    if (mark.label.empty()) return {};
    const double width = kLetterWidth * static_cast<double>(mark.label.size());
    const double x = x_(mark.x);
    const double y = y_(mark.y);
    const std::array<Box, 8> places{{{x + 6, y - 13, width},
                                     {x + 10, y, width},
                                     {x - 10 - width, y, width},
                                     {x + 5, y + 14, width},
                                     {x - 5 - width, y - 14, width},
                                     {x - 5 - width, y + 14, width},
                                     {x - width / 2, y - 16, width},
                                     {x - width / 2, y + 16, width}}};
    return place(mark.label, "label", places);
  }

  int crowding(const Box& box) const {
    const auto covers = [&](const Box& other) {
      return std::abs(box.y - other.y) < 12 && box.x < other.x + other.width &&
             other.x < box.x + box.width;
    };
    int count = box.x < kLeft || box.x + box.width > chart_->width || box.y + 6 > bottom_ ? 100 : 0;
    for (const Box& other : labels_) count += covers(other) ? 20 : 0;
    for (const Series& series : chart_->series) {
      for (const Mark& mark : series.marks)
        count += covers({x_(mark.x) - 4, y_(mark.y), 8}) ? 1 : 0;
    }
    return count;
  }

  const Chart* chart_;
  double right_;
  double bottom_;
  Ruler x_;
  Ruler y_;
  std::vector<Box> labels_;
};

}  // namespace

bool Chart::empty() const {
  return std::ranges::all_of(series, [](const Series& one) { return one.marks.empty(); });
}

Series& Chart::series_named(const std::string& name, const std::string& style, Series::Kind kind) {
  const auto found = std::ranges::find(series, name, &Series::name);
  return found == series.end() ? series.emplace_back(name, style, kind) : *found;
}

Markup to_svg(const Chart& chart) { return Drawing(chart).draw({}); }

std::string to_svg_file(const Chart& chart) {
  return Drawing(chart).draw(element("style", chart_style())).source() + "\n";
}

}  // namespace onnxtune::reporting
