#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::inline base {

std::string vtext(std::string_view pattern, std::format_args args);

/// std::format, but compiled once: each file that calls std::format itself takes seconds longer.
/// The pattern may name an option, as in "give @data"; see option_id.h.
template <typename... Args>
std::string text(std::format_string<const Args&...> pattern, const Args&... args) {
  return vtext(pattern.get(), std::make_format_args(args...));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// "a, b, c and 4 more", for lists that must not flood a message.
std::string join_some(const std::vector<std::string>& parts, size_t limit = 5);

/// "1 layer", "2 layers".
std::string counted(size_t count, std::string_view noun);

/// "1.92 MB", in powers of 1,000.
std::string byte_count(size_t bytes);

/// Replaces control characters by spaces, so that a name cannot break a line or steer a terminal.
std::string one_line(std::string_view message);

void append_utf8(std::string& out, uint32_t point);

std::string_view trim(std::string_view value);
std::string lower_case(std::string_view value);

/// An environment variable, trimmed; `fallback` if it is unset or empty.
std::string from_environment(const char* name, const std::string& fallback = "");

/// The number that is the whole of `value`, if it is one.
template <typename Number>
std::optional<Number> parse_number(std::string_view value) {
  Number number{};
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  if (error != std::errc() || end != value.end()) return std::nullopt;
  return number;
}

/// Also false for a zero byte, which means UTF-16 or a binary file.
bool is_utf8(std::string_view bytes);

/// Unicode's NFC, as most programs write accents. Bytes that are not UTF-8 stay as they are.
std::string composed(std::string_view name);
/// NFD, as macOS writes accents in file names.
std::string decomposed(std::string_view name);

/// Throws InputError, naming the first line that is not UTF-8.
void require_utf8(std::string_view contents);

}  // namespace onnxtune::inline base
