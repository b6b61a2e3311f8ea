#include "base/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <ranges>

#include "base/error.h"
#include "base/option_id.h"

namespace onnxtune::inline base {
namespace {

const utf8proc_uint8_t* code_units(std::string_view bytes) {
  return reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
}

/// The length of the part that is UTF-8.
size_t valid_prefix(std::string_view bytes) {
  std::string_view rest = bytes;
  while (!rest.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(code_units(rest), std::ssize(rest), &point);
    if (length <= 0 || point == 0) break;
    rest.remove_prefix(length);
  }
  return bytes.size() - rest.size();
}

std::string in_normal_form(std::string_view name, utf8proc_option_t form) {
  if (std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; })) return std::string(name);
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(code_units(name), std::ssize(name), &mapped, form);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, &std::free);
  return length < 0 ? std::string(name) : std::string(mapped, mapped + length);
}

}  // namespace

std::string vtext(std::string_view pattern, std::format_args args) {
  if (!pattern.contains('@')) return std::vformat(pattern, args);
  return std::vformat(with_options_spelled(pattern), args);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return {std::from_range, std::views::join_with(parts, separator)};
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

bool is_utf8(std::string_view bytes) { return valid_prefix(bytes) == bytes.size(); }

std::string composed(std::string_view name) { return in_normal_form(name, UTF8PROC_COMPOSE); }

std::string decomposed(std::string_view name) { return in_normal_form(name, UTF8PROC_DECOMPOSE); }

void require_utf8(std::string_view contents) {
  const size_t valid = valid_prefix(contents);
  if (valid == contents.size()) return;
  throw input_error("line {} is not UTF-8 text{}; save the file as UTF-8",
                    std::ranges::count(contents.substr(0, valid), '\n') + 1,
                    contents[valid] == '\0' ? ", as it has a zero byte" : "");
}

}  // namespace onnxtune::inline base
