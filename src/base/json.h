#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

// Every JSON file that we write is a "document": an object that names its format and version.

namespace onnxtune::inline base {

using Json = nlohmann::ordered_json;

enum class RepeatedKeys : std::uint8_t { kLastWins, kRefused };

/// Any JSON, with comments allowed. Throws InputError.
Json parse_json(const std::string& contents, RepeatedKeys repeated = RepeatedKeys::kLastWins);

Json new_document(std::string_view format, int version);

/// Throws InputError unless `contents` is such a document, of at most that version.
Json parse_document(const std::string& contents, std::string_view format, int newest_version);
/// The same checks, of JSON that is parsed already.
Json checked_document(Json document, std::string_view format, int newest_version);

/// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& document);

/// A name as it comes back from a file that to_text wrote.
std::string as_stored(const std::string& name);

}  // namespace onnxtune::inline base
