#include "data/text/jinja/builtins.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "base/error.h"
#include "data/text/jinja/values.h"
#include "data/text/unicode.h"

namespace onnxtune::data::jinja {
namespace {

/// As Jinja's sandbox has it.
constexpr int64_t kLongestRange = 100'000;

InputError unsupported(std::string_view kind, std::string_view name, size_t arguments) {
  return input_error("the {} '{}'{} is not supported", kind, name,
                     arguments == 0 ? "" : text(" with {}", counted(arguments, "argument")));
}

/// `method` is strip, lstrip or rstrip.
std::string stripped(std::string_view method, std::string_view value, Arguments characters) {
  const auto goes = [&](Character character) {
    if (!characters.empty()) return string_in(characters[0]).contains(character.bytes);
    return is_white_space(character.point) || (character.point >= 0x1c && character.point <= 0x1f);
  };
  while (method != "rstrip" && !value.empty() && goes(first_character(value)))
    value.remove_prefix(first_character(value).bytes.size());
  while (method != "lstrip" && !value.empty() && goes(last_character(value)))
    value.remove_suffix(last_character(value).bytes.size());
  return std::string(value);
}

Json split_at(const std::string& value, const std::string& separator) {
  if (separator.empty()) throw input_error("a string is split at an empty separator");
  Json parts = Json::array();
  for (const auto part : std::views::split(value, separator))
    parts.push_back(std::string_view(part));
  if (value.empty()) parts.push_back("");
  return parts;
}

std::string joined(const Json& items, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) append_checked(out, separator);
    append_checked(out, printed(items[i]));
  }
  return out;
}

/// `name` is upper, lower or capitalize. Only for ASCII, which is what roles are written in.
std::string in_case(std::string_view name, const std::string& value) {
  if (std::ranges::any_of(value, [](unsigned char c) { return c >= 0x80; }))
    throw input_error("'{}' is not supported for text beyond ASCII", name);
  std::string result = lower_case(value);
  const size_t capitals = name == "upper" ? result.size() : size_t{name == "capitalize"};
  for (char& c : result | std::views::take(capitals)) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return result;
}

bool changes_case(std::string_view name) {
  return name == "upper" || name == "lower" || name == "capitalize";
}

/// `name` is select, reject, selectattr or rejectattr.
Json selected(std::string_view name, const Json& subject, Arguments rest) {
  const bool by_member = name.ends_with("attr");
  const Arguments test = rest.subspan(by_member ? 1 : 0);
  Json kept = Json::array();
  for (const Json& item : items_of(subject)) {
    std::vector<Json> arguments;
    arguments.push_back(by_member ? item_of(item, rest[0]) : item);
    for (const Json& more : test | std::views::drop(1)) arguments.push_back(more);
    const bool passes =
        test.empty() ? is_true(arguments[0]) : passes_test(string_in(test[0]), arguments);
    if (passes == name.starts_with("select")) kept.push_back(item);
  }
  return kept;
}

Json pairs_of(const Json& record) {
  Json pairs = Json::array();
  for (const auto& item : record.items()) pairs.push_back(Json::array({item.key(), item.value()}));
  return pairs;
}

Json range_of(Arguments arguments) {
  const int64_t start = arguments.size() > 1 ? integer_in(arguments[0]) : 0;
  const int64_t stop = integer_in(arguments[arguments.size() > 1 ? 1 : 0]);
  const int64_t step = arguments.size() > 2 ? integer_in(arguments[2]) : 1;
  if (step == 0 || (stop - start) / step > kLongestRange)
    throw input_error("a range has over {} numbers", kLongestRange);
  Json numbers = Json::array();
  for (int64_t i = start; step > 0 ? i < stop : i > stop; i += step) numbers.push_back(i);
  return numbers;
}

}  // namespace

Json call_function(std::string_view name, Arguments arguments) {
  if (name == "raise_exception" && arguments.size() == 1)
    throw input_error("it refuses the chat: {}", printed(arguments[0]).substr(0, 300));
  if (name == "range" && !arguments.empty() && arguments.size() <= 3) return range_of(arguments);
  throw unsupported("function", name, arguments.size());
}

Json call_method(std::string_view name, Arguments arguments) {
  const Json& subject = arguments[0];
  const Arguments rest = arguments.subspan(1);
  const size_t count = rest.size();
  if (subject.is_object() && name == "items" && count == 0) return pairs_of(subject);
  if (subject.is_object() && name == "get" && (count == 1 || count == 2)) {
    if (subject.contains(string_in(rest[0]))) return item_of(subject, rest[0]);
    return count == 2 ? rest[1] : Json();
  }
  if ((name == "strip" || name == "lstrip" || name == "rstrip") && count <= 1)
    return stripped(name, string_in(subject), rest);
  if (changes_case(name) && count == 0) return in_case(name, string_in(subject));
  if (name == "startswith" && count == 1) return string_in(subject).starts_with(string_in(rest[0]));
  if (name == "endswith" && count == 1) return string_in(subject).ends_with(string_in(rest[0]));
  if (name == "split" && count == 1) return split_at(string_in(subject), string_in(rest[0]));
  if (name == "replace" && count == 2)
    return joined(split_at(string_in(subject), string_in(rest[0])), string_in(rest[1]));
  throw unsupported("method", name, count);
}

Json apply_filter(std::string_view name, Arguments arguments) {
  const Json& subject = arguments[0];
  const Arguments rest = arguments.subspan(1);
  const size_t count = rest.size();
  if (count == 0) {
    if (name == "length" || name == "count") return std::ssize(items_of(subject));
    if (name == "list") return items_of(subject);
    if (name == "first" || name == "last")
      return item_of(items_of(subject), name == "last" ? -1 : 0);
    if (name == "string") return printed(subject);
    if (name == "items" && subject.is_object()) return pairs_of(subject);
    if (changes_case(name)) return in_case(name, printed(subject));
  }
  if (name == "trim" && count <= 1) return stripped("strip", printed(subject), rest);
  if (name == "join" && count <= 1)
    return joined(items_of(subject), count == 0 ? "" : printed(rest[0]));
  if (name == "replace" && count == 2) return call_method(name, arguments);
  if (name == "default" && (count == 1 || count == 2)) {
    const bool lacks = count == 2 && is_true(rest[1]) ? !is_true(subject) : subject.is_discarded();
    return lacks ? rest[0] : subject;
  }
  if (name == "select" || name == "reject" ||
      ((name == "selectattr" || name == "rejectattr") && count > 0))
    return selected(name, subject, rest);
  throw unsupported("filter", name, count);
}

bool passes_test(std::string_view name, Arguments arguments) {
  const Json& subject = arguments[0];
  if (arguments.size() == 1) {
    if (name == "defined") return !subject.is_discarded();
    if (name == "undefined") return subject.is_discarded();
    if (name == "none") return subject.is_null();
    if (name == "true" || name == "false")
      return subject.is_boolean() && is_true(subject) == (name == "true");
    if (name == "string") return subject.is_string();
    if (name == "number") return subject.is_number() || subject.is_boolean();
    if (name == "mapping") return subject.is_object();
    if (name == "iterable" || name == "sequence")
      return subject.is_structured() || subject.is_string() || subject.is_discarded();
    if (name == "odd" || name == "even") return (integer_in(subject) % 2 == 0) == (name == "even");
  } else if (arguments.size() == 2) {
    const auto is = [&](std::string_view sign) {
      return is_true(apply_operator(sign, subject, arguments[1]));
    };
    if (name == "equalto" || name == "eq" || name == "==") return is("==");
    if (name == "ne" || name == "!=") return is("!=");
    if (name == "in") return is("in");
  }
  throw unsupported("test", name, arguments.size() - 1);
}

}  // namespace onnxtune::data::jinja
