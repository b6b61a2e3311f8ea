#include "options/words.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

namespace onnxtune::options {

std::string without_fraction(std::string_view word) {
  constexpr double kLargestExact = 0x1p53;
  const auto value = parse_number<double>(word);
  const bool whole = value && std::abs(*value) < kLargestExact && *value == std::trunc(*value);
  // In much of the world, 1.000 is a thousand.
  return whole && !word.ends_with(".000") ? text("{:.0f}", *value) : std::string(word);
}

uint64_t seed_from(std::string_view word) {
  if (const auto whole = parse_number<uint64_t>(trim(word))) return *whole;
  const auto value = parse_number<double>(trim(word));
  const bool fits = value && *value >= 0 && *value < 0x1p64;
  if (!fits) throw input_error("'{}' is not a number from 0 to 2^64 - 1", word);
  return static_cast<uint64_t>(*value);
}

/// Is 0.98 a share or a percentage? We do not guess.
double percentage_from(std::string_view word) {
  if (!word.ends_with('%')) throw input_error("'{}' needs its % sign, as in 98%", word);
  // Scaled as text, so that 99.9% is the same number as 0.999.
  const std::string_view digits = trim(word.substr(0, word.size() - 1));
  return parse_number<double>(text("{}e-2", digits)).value_or(number_from<double>(digits) / 100);
}

std::string percentage_word(double share) { return text("{:.12g}%", share * 100); }

double share_from(std::string_view word) {
  return word.ends_with('%') ? percentage_from(word) : number_from<double>(word);
}

double seconds_from(std::string_view word) {
  const size_t end = std::min(word.find_first_of("smh"), word.size());
  const std::map<std::string_view, double> units{
      {"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const auto unit = units.find(word.substr(end));
  const auto count = parse_number<double>(trim(word.substr(0, end)));
  if (unit == units.end() || !count)
    throw input_error("'{}' is not a time such as 90s, 5m or 2h", word);
  return *count * unit->second;
}

std::vector<std::string> items_from(std::string_view list) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(list, ','))
    words.emplace_back(trim(std::string_view(word)));
  if (words.empty()) throw input_error("the list is empty");
  return words;
}

/// A name may hold colons itself, so the sizes start after the last one.
NamedShape shape_from(std::string_view word) {
  const size_t end = word.find_last_of(":=");
  std::string sizes(word.substr(end + 1));
  std::ranges::replace(sizes, 'x', ',');
  NamedShape shape;
  if (end != std::string::npos) shape.first = word.substr(0, end);
  for (const std::string& size : items_from(sizes))
    shape.second.push_back(number_from<int64_t>(size));
  return shape;
}

std::string shape_word(const NamedShape& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape.second) sizes.push_back(std::to_string(size));
  return (shape.first.empty() ? "" : shape.first + ":") + join(sizes, "x");
}

std::pair<std::string, double> bound_from(std::string_view word) {
  const size_t colon = word.find(':');
  if (colon == std::string::npos)
    throw input_error("'{}' needs its type, as in float32:-0.2", word);
  return {std::string(trim(word.substr(0, colon))), number_from<double>(word.substr(colon + 1))};
}

}  // namespace onnxtune::options
