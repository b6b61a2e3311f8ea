#include "options/words.h"

namespace onnxtune::options {
namespace {

using Units = std::initializer_list<std::pair<std::string_view, double>>;

Limit limit_from(std::string_view word, Units units, std::string_view examples) {
  const std::string plain = lower_case(trim(word));
  const size_t end = plain.find_last_of("0123456789.") + 1;
  const std::optional<double> value = parse_number<double>(std::string_view(plain).substr(0, end));
  const std::string_view unit = trim(std::string_view(plain).substr(end));
  if (value && (unit == "x" || unit == "%")) return {*value / (unit == "x" ? 1 : 100), true};
  for (const auto& [name, factor] : units) {
    if (value && unit == name) return {*value * factor};
  }
  throw input_error("'{}' is not a limit with its unit, such as {}", word, examples);
}

}  // namespace

Limit size_limit_from(std::string_view word) {
  return limit_from(word,
                    {{"b", 1},
                     {"kb", 1e3},
                     {"mb", 1e6},
                     {"gb", 1e9},
                     {"kib", 1024},
                     {"mib", 1024 * 1024},
                     {"gib", 1024 * 1024 * 1024}},
                    "40MB or 0.2x");
}

Limit time_limit_from(std::string_view word) {
  return limit_from(word, {{"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}}, "5ms or 0.6x");
}

}  // namespace onnxtune::options
