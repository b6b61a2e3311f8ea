#include "data/annotations/annotations.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "base/error.h"
#include "data/annotations/yolo_config.h"

namespace onnxtune::data {
namespace {

std::vector<double> numbers_in_row(std::string_view row) {
  std::vector<double> numbers;
  for (; !row.empty(); row = trim(row)) {
    const std::string_view word = row.substr(0, row.find_first_of(" \t"));
    const std::optional<double> number = parse_coordinate(word);
    if (!number) throw input_error("'{}' is not a number", word.substr(0, 40));
    numbers.push_back(*number);
    row.remove_prefix(word.size());
  }
  return numbers;
}

LabelledBox box_around(std::span<const double> corners) {
  const auto [left, right] = std::ranges::minmax(std::views::stride(corners, 2));
  const auto [top, bottom] = std::ranges::minmax(std::views::stride(corners.subspan(1), 2));
  return {left, top, right - left, bottom - top};
}

LabelledBox box_in_row(std::string_view row) {
  const std::vector<double> numbers = numbers_in_row(row);
  if (numbers.size() < 5 || numbers.size() % 2 == 0) {
    throw input_error("has {}; a class is followed by a box's centre and size, or by a polygon",
                      counted(numbers.size(), "number"));
  }
  const double kind = numbers.front();
  if (kind < 0 || kind > kLastYoloClass || kind != std::floor(kind))
    throw input_error("{} is not a class number", kind);
  const std::span<const double> v = std::span(numbers).subspan(1);
  // Far enough past 1 that it is no overshoot, which gets its own message.
  if (std::ranges::max(v) >= 2) {
    throw input_error("has {}, and YOLO's coordinates are shares of the image, from 0 to 1",
                      std::ranges::max(v));
  }
  LabelledBox box =
      v.size() == 4 ? LabelledBox{v[0] - v[2] / 2, v[1] - v[3] / 2, v[2], v[3]} : box_around(v);
  box.category.id = static_cast<int64_t>(kind);
  return box;
}

}  // namespace

std::optional<double> parse_coordinate(std::string_view word) {
  const auto number = parse_number<double>(word.starts_with('+') ? word.substr(1) : word);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::vector<std::string_view> label_lines(std::string_view contents) {
  std::vector<std::string_view> lines;
  while (!contents.empty()) {
    const size_t end = std::min(contents.find_first_of("\r\n\x1a"), contents.size());
    lines.push_back(trim(contents.substr(0, end)));
    contents.remove_prefix(end);
    if (!contents.empty()) contents.remove_prefix(contents.starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

std::vector<LabelledBox> parse_yolo(std::string_view contents) {
  std::vector<LabelledBox> boxes;
  size_t number = 0;
  for (const std::string_view line : label_lines(contents)) {
    const std::string place = text("line {}", ++number);
    if (line.empty() || line.starts_with('#')) continue;
    if (!is_utf8(line)) require_utf8(contents);
    boxes.push_back(about(place, [&] { return box_in_row(line); }));
    boxes.back().place = place;
  }
  return boxes;
}

}  // namespace onnxtune::data
