#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "onnxtune/options.h"

// The values of options as they are typed. A parser throws InputError, quoting the word.

namespace onnxtune::options {

/// "30.0" and "3e1" give "30". Any other word is left as it is.
std::string without_fraction(std::string_view word);

template <typename Number>
Number number_from(std::string_view word) {
  const auto parsed = parse_number<Number>(without_fraction(trim(word)));
  if (!parsed) {
    throw input_error("'{}' is not a {}", word,
                      std::is_integral_v<Number> ? "whole number in range" : "number");
  }
  return *parsed;
}

/// As RunONNXModel.py reads one: a fraction is dropped, so "42.5" gives 42.
uint64_t seed_from(std::string_view word);

/// "98%" gives 0.98, and the reverse.
double percentage_from(std::string_view word);
std::string percentage_word(double share);

/// "0.875" or "87.5%".
double share_from(std::string_view word);

/// "90s", "5m" or "2h".
double seconds_from(std::string_view word);

/// "40MB", "1.5GiB" or "0.2x"; and "5ms", "0.2s" or "0.6x".
Limit size_limit_from(std::string_view word);
Limit time_limit_from(std::string_view word);

/// The words between commas.
std::vector<std::string> items_from(std::string_view list);

/// "[NAME:]1x3x224x224", and the reverse.
using NamedShape = std::pair<std::string, std::vector<int64_t>>;
NamedShape shape_from(std::string_view word);
std::string shape_word(const NamedShape& shape);

/// "float32:-0.2".
std::pair<std::string, double> bound_from(std::string_view word);

}  // namespace onnxtune::options
