#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/json.h"

// JSON values that behave as Python's do in Jinja. Everything here throws InputError.

namespace onnxtune::data::jinja {

/// Of any one value, and of the output.
constexpr size_t kLargestValueBytes = 4'000'000;

/// What a missing variable or item gives. It answers is_discarded().
inline Json undefined() { return Json::value_t::discarded; }

/// Roughly what it takes in memory. Refuses a value that is too large or too deep.
size_t checked_size(const Json& value);
/// Refuses to grow past kLargestValueBytes.
void append_checked(std::string& out, std::string_view more);

bool is_true(const Json& value);
std::string printed(const Json& value);
const std::string& string_in(const Json& value);
int64_t integer_in(const Json& value);

/// What a loop goes over, as a list: the characters of a string, or the keys of a record.
Json items_of(const Json& value);
Json item_of(const Json& subject, const Json& key);
/// Each bound may be null.
Json slice_of(const Json& subject, const Json& start, const Json& stop, const Json& step);
Json apply_operator(std::string_view sign, const Json& left, const Json& right);

}  // namespace onnxtune::data::jinja
