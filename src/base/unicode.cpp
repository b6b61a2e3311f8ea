#include "base/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/error.h"

namespace onnxtune {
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

bool is_utf8(std::string_view bytes) { return valid_prefix(bytes) == bytes.size(); }

std::string composed(std::string_view name) { return in_normal_form(name, UTF8PROC_COMPOSE); }

std::string decomposed(std::string_view name) { return in_normal_form(name, UTF8PROC_DECOMPOSE); }

void require_utf8(std::string_view contents) {
  const size_t valid = valid_prefix(contents);
  if (valid == contents.size()) return;
  throw input_error("line {} is not UTF-8 text; save the file as UTF-8",
                    std::ranges::count(contents.substr(0, valid), '\n') + 1);
}

}  // namespace onnxtune
