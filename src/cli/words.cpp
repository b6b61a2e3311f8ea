#include "cli/words.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace onnxtune::cli {

std::string without_fraction(std::string_view word) {
  constexpr double kLargestExact = 0x1p53;
  const auto value = parse_number<double>(word);
  const bool whole = value && std::abs(*value) < kLargestExact && *value == std::trunc(*value);
  // In much of the world, 1.000 is a thousand.
  return whole && !word.ends_with(".000") ? text("{:.0f}", *value) : std::string(word);
}

/// Is 0.98 a share or a percentage? We do not guess.
double percentage(std::string_view word) {
  if (!word.ends_with('%')) throw input_error("'{}' needs its % sign, as in 98%", word);
  // Scaled as text, so that 99.9% is the same number as 0.999.
  const std::string_view digits = trim(word.substr(0, word.size() - 1));
  return parse_number<double>(text("{}e-2", digits)).value_or(number<double>(digits) / 100);
}

double seconds(std::string_view word) {
  const size_t end = std::min(word.find_first_of("smh"), word.size());
  const std::map<std::string_view, double> units{
      {"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const auto unit = units.find(word.substr(end));
  const auto count = parse_number<double>(trim(word.substr(0, end)));
  if (unit == units.end() || !count)
    throw input_error("'{}' is not a time such as 90s, 5m or 2h", word);
  return *count * unit->second;
}

std::vector<std::string> items(const std::string& list) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(list, ','))
    words.emplace_back(trim(std::string_view(word)));
  if (words.empty()) throw input_error("the list is empty");
  return words;
}

/// A name may hold colons itself, so the sizes start after the last one.
std::pair<std::string, std::vector<int64_t>> named_shape(const std::string& word) {
  const size_t end = word.find_last_of(":=");
  std::string sizes = word.substr(end + 1);
  std::ranges::replace(sizes, 'x', ',');
  std::vector<int64_t> shape;
  for (const std::string& size : items(sizes)) shape.push_back(number<int64_t>(size));
  return {end == std::string::npos ? "" : word.substr(0, end), shape};
}

std::vector<float> numbers(const std::string& list) {
  std::vector<float> values;
  for (const std::string& word : items(list)) values.push_back(number<float>(word));
  return values;
}

void add_bounds(std::map<std::string, double>& bounds, const std::string& list) {
  for (const std::string& item : items(list)) {
    const size_t colon = item.find(':');
    if (colon == std::string::npos)
      throw input_error("'{}' needs its type, as in float32:-0.2", item);
    bounds[std::string(trim(item.substr(0, colon)))] = number<double>(item.substr(colon + 1));
  }
}

}  // namespace onnxtune::cli
