#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "onnxtune/options.h"

// The values of flags, from what was typed. Each throws InputError, quoting it.

namespace onnxtune::cli {

/// "30.0" and "3e1" give "30". Any other word is left as it is.
std::string without_fraction(std::string_view word);

template <typename Number>
Number number(std::string_view word) {
  const auto parsed = parse_number<Number>(without_fraction(trim(word)));
  if (!parsed) {
    throw input_error("'{}' is not a {}", word,
                      std::is_integral_v<Number> ? "whole number in range" : "number");
  }
  return *parsed;
}

/// "98%" gives 0.98.
double percentage(std::string_view word);
/// "0.875" or "87.5%".
inline double share(std::string_view word) {
  return word.ends_with('%') ? percentage(word) : number<double>(word);
}
/// "90s", "5m" or "2h".
double seconds(std::string_view word);

/// Between commas.
std::vector<std::string> items(const std::string& list);
std::vector<float> numbers(const std::string& list);

template <typename Enum>
void append_names(std::vector<Enum>& values, const std::string& list) {
  for (const std::string& name : items(list)) values.push_back(from_string<Enum>(name));
}

/// "[NAME:]1x3x224x224".
std::pair<std::string, std::vector<int64_t>> named_shape(const std::string& word);

/// Adds "int64:-10,float32:-0.2".
void add_bounds(std::map<std::string, double>& bounds, const std::string& list);

}  // namespace onnxtune::cli
