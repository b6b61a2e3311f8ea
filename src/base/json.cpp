#include "base/json.h"

#include <set>
#include "base/error.h"

namespace onnxtune::inline base {
namespace {

/// Copying a value recurses, so unbounded nesting could overflow the stack.
constexpr int kMaxDepth = 64;

}  // namespace

Json parse_json(const std::string& contents, RepeatedKeys repeated) {
  std::vector<std::set<std::string>> keys;  // Of each object that is open.
  try {
    // With a callback, each object costs a pass over its list, so this one keeps no object.
    std::ignore = Json::parse(
        contents,
        [&](int depth, Json::parse_event_t event, const Json& value) {
          if (event == Json::parse_event_t::object_start) keys.emplace_back();
          if (event == Json::parse_event_t::object_end) keys.pop_back();
          if (repeated == RepeatedKeys::kRefused && event == Json::parse_event_t::key &&
              !keys.back().insert(value.get<std::string>()).second)
            throw input_error("sets '{}' twice", value.get<std::string>());
          if (depth > kMaxDepth) throw input_error("is nested more than {} deep", kMaxDepth);
          return event != Json::parse_event_t::object_end;
        },
        /*allow_exceptions=*/true, /*ignore_comments=*/true);
    return Json::parse(contents, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw input_error("is not valid JSON: {}", reason.substr(reason.find(' ') + 1, 200));
  }
}

Json new_document(std::string_view format, int version) {
  return {{"format", format}, {"format_version", version}};
}

Json parse_document(const std::string& contents, std::string_view format, int newest_version) {
  return checked_document(parse_json(contents), format, newest_version);
}

Json checked_document(Json document, std::string_view format, int newest_version) {
  if (!document.is_object() || document["format"] != format) {
    throw input_error("is not an {} file", format);
  }
  if (!document["format_version"].is_number() || document["format_version"] < 1) {
    throw input_error("has no number as its format_version");
  }
  if (document["format_version"] > newest_version) {
    throw input_error("has format version {}, and this onnxtune reads up to {}; upgrade onnxtune",
                      document["format_version"].dump(), newest_version);
  }
  return document;
}

std::string to_text(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string as_stored(const std::string& name) { return Json::parse(to_text(name)); }

}  // namespace onnxtune::inline base
