#include "base/text.h"

#include <algorithm>
#include <cstdlib>

#include "base/option_id.h"

namespace onnxtune {

std::string vtext(std::string_view pattern, std::format_args args) {
  if (!pattern.contains('@')) return std::vformat(pattern, args);
  return std::vformat(with_options_spelled(pattern), args);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) joined += separator;
    joined += parts[i];
  }
  return joined;
}

std::string join_some(const std::vector<std::string>& parts, size_t limit) {
  if (parts.size() <= limit) return join(parts);
  std::vector<std::string> first = parts;
  first.resize(limit);
  return text("{} and {} more", join(first), parts.size() - limit);
}

std::string counted(size_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string byte_count(size_t bytes) {
  if (bytes < 1000) return text("{} B", bytes);
  auto value = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    value /= 1000;
    if (value < 9.995) return text("{:.2f} {}", value, unit);
    if (value < 99.95) return text("{:.1f} {}", value, unit);
    if (value < 999.5) return text("{:.0f} {}", value, unit);
  }
  return text("{:.2f} TB", value / 1000);
}

std::string one_line(std::string_view message) {
  std::string line(trim(message));
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return line;
}

void append_utf8(std::string& out, uint32_t point) {
  const auto put = [&](uint32_t byte) { out += static_cast<char>(byte); };
  if (point < 0x80) {
    put(point);
    return;
  }
  const unsigned tail = 1U + (point >= 0x800 ? 1U : 0U) + (point >= 0x10000 ? 1U : 0U);
  put(((0xff80U >> tail) & 0xffU) | (point >> (6 * tail)));
  for (unsigned i = tail; i-- > 0;) put(0x80U | ((point >> (6 * i)) & 0x3fU));
}

std::string_view trim(std::string_view value) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = value.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return value.substr(first, value.find_last_not_of(kSpace) - first + 1);
}

std::string from_environment(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value && *value != 0 ? std::string(trim(value)) : fallback;
}

std::string lower_case(std::string_view value) {
  std::string lower(value);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

}  // namespace onnxtune
