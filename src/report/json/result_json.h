#pragma once

#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "onnxtune/results.h"

// Results to JSON and back. docs/files.md describes every field.

namespace onnxtune {

/// For each struct that derives from Result, and for results::Element.
template <typename T>
Json json_of(const T& result);

/// Ignores the fields that it does not know. Throws InputError for JSON of another format or a
/// later version, for a missing or mistyped field, and for an index that is out of range.
template <typename T>
T result_from(const Json& json);

/// Calls `read`, and turns the JSON library's complaint about a field into an InputError.
template <typename Read>
auto read_whole_run(const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw input_error("is not a whole run: {}", reason.substr(reason.find(' ') + 1, 200));
  }
}

}  // namespace onnxtune
