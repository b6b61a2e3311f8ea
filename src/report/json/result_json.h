#pragma once

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "onnxtune/results.h"

// Results to JSON and back. docs/files.md describes every field.

namespace onnxtune::reporting {

/// A kind of JSON file that describes a folder of results.
struct Document {
  const char* file = "";
  std::string_view format;
  int version = 1;
};

constexpr Document kRunDocument{"run.json", "onnxtune-run"};
constexpr Document kDiffDocument{"diff.json", "onnxtune-diff"};
constexpr Document kCompatDocument{"compat.json", "onnxtune-compat"};
constexpr Document kMutantsDocument{"manifest.json", "onnxtune-mutants"};

/// For each struct that derives from Result; and for Budget, Interface and Element.
template <typename T>
Json json_of(const T& result);

/// Ignores the fields that it does not know. Throws InputError for JSON of another format or a
/// later version, for a missing or mistyped field, and for an index that is out of range.
template <typename T>
T result_from(const Json& json);

/// Adds to `types` the members of that result and of all structs in it, and returns its name.
template <typename T>
std::string describe_result(Json& types);

/// The result as it comes back from its file, without NaN or bytes that are not UTF-8. Pages are
/// drawn from this, so that `report` draws the same again.
template <typename T>
T read_back(const T& result) {
  return result_from<T>(Json::parse(to_text(json_of(result))));
}

/// The reverse of results::to_string. Throws InputError, listing the choices.
template <typename Enum>
Enum from_word(std::string_view word) {
  const auto choices = words(Enum());
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end())
    throw input_error("'{}' is not one of {}", word, join({std::from_range, choices}));
  return static_cast<Enum>(found - choices.begin());
}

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

}  // namespace onnxtune::reporting
