#include "data/text/jinja/values.h"

#include <algorithm>
#include <compare>
#include <utility>

#include "base/error.h"
#include "data/text/unicode.h"

namespace onnxtune::data::jinja {
namespace {

constexpr size_t kDeepestValue = 100;

InputError wrong_type(std::string_view wanted, const Json& value) {
  return input_error("expected {}, and a value is {}", wanted,
                     value.is_discarded() ? "undefined" : text("of type {}", value.type_name()));
}

void check_bytes(size_t bytes) {
  if (bytes > kLargestValueBytes)
    throw input_error("a text or a list grows past {}", byte_count(kLargestValueBytes));
}

size_t size_at_depth(const Json& value, size_t depth) {
  if (depth > kDeepestValue)
    throw input_error("a value is nested more than {} deep", kDeepestValue);
  size_t bytes = sizeof(Json) + (value.is_string() ? string_in(value).size() : 0);
  if (!value.is_structured()) return bytes;
  for (auto item = value.begin(); item != value.end(); ++item)
    bytes += size_at_depth(*item, depth + 1) + (value.is_object() ? item.key().size() : 0);
  return bytes;
}

bool are_equal(const Json& left, const Json& right) {
  if (left.is_discarded() || right.is_discarded()) return left.type() == right.type();
  if (left.is_boolean() && right.is_number()) return right == integer_in(left);
  if (left.is_number() && right.is_boolean()) return left == integer_in(right);
  return left == right;
}

bool holds(const Json& whole, const Json& part) {
  if (whole.is_string()) return string_in(whole).contains(string_in(part));
  return std::ranges::any_of(items_of(whole),
                             [&](const Json& item) { return are_equal(item, part); });
}

bool is_ordered(std::string_view sign, const Json& left, const Json& right) {
  const std::strong_ordering order = left.is_string() ? string_in(left) <=> string_in(right)
                                                      : integer_in(left) <=> integer_in(right);
  if (std::is_eq(order)) return sign.ends_with('=');
  return std::is_lt(order) == sign.starts_with('<');
}

int64_t arithmetic(std::string_view sign, int64_t a, int64_t b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (sign != "//" && sign != "%") throw input_error("the operator '{}' is not supported", sign);
  if (b == 0) throw input_error("a number is divided by zero");
  const int64_t remainder = (a % b + b) % b;
  return sign == "%" ? remainder : (a - remainder) / b;
}

}  // namespace

size_t checked_size(const Json& value) {
  const size_t bytes = size_at_depth(value, 0);
  check_bytes(bytes);
  return bytes;
}

void append_checked(std::string& out, std::string_view more) {
  check_bytes(out.size() + more.size());
  out += more;
}

bool is_true(const Json& value) {
  if (value.is_string()) return !string_in(value).empty();
  if (value.is_structured()) return !value.empty();
  if (value.is_boolean()) return value.get<bool>();
  return value.is_number() && value != 0;
}

std::string printed(const Json& value) {
  if (value.is_discarded()) return "";
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  return value.is_number_integer() ? value.dump() : string_in(value);
}

const std::string& string_in(const Json& value) {
  if (!value.is_string()) throw wrong_type("a string", value);
  return value.get_ref<const std::string&>();
}

int64_t integer_in(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_number_integer()) throw wrong_type("a whole number", value);
  // So no sum or product of two overflows.
  if (value > INT32_MAX || value < INT32_MIN)
    throw input_error("the number {} is too large", value.dump());
  return value.get<int64_t>();
}

Json items_of(const Json& value) {
  if (value.is_array()) return value;
  Json items = Json::array();
  if (value.is_string()) {
    for_each_character(string_in(value),
                       [&](Character character) { items.push_back(character.bytes); });
  } else if (value.is_object()) {
    for (const auto& item : value.items()) items.push_back(item.key());
  } else if (!value.is_discarded()) {
    throw wrong_type("a list", value);
  }
  return items;
}

Json item_of(const Json& subject, const Json& key) {
  if (subject.is_discarded()) throw input_error("an undefined value has no '{}'", printed(key));
  if (subject.is_object() && key.is_string()) {
    const auto found = subject.find(string_in(key));
    return found == subject.end() ? undefined() : *found;
  }
  if (!key.is_number_integer()) return undefined();
  if (subject.is_string()) return item_of(items_of(subject), key);
  if (!subject.is_array()) return undefined();
  const int64_t size = std::ssize(subject);
  const int64_t index = integer_in(key);
  if (index < -size || index >= size) return undefined();
  return subject[static_cast<size_t>(index < 0 ? index + size : index)];
}

Json slice_of(const Json& subject, const Json& start, const Json& stop, const Json& step) {
  if (!subject.is_array() && !subject.is_string()) throw wrong_type("a list or a string", subject);
  const Json items = items_of(subject);
  const int64_t size = std::ssize(items);
  const int64_t stride = step.is_null() ? 1 : integer_in(step);
  if (stride == 0) throw input_error("a slice has a step of zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto bound = [&](const Json& given, int64_t fallback) {
    if (given.is_null()) return fallback;
    const int64_t index = integer_in(given);
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  const int64_t end = bound(stop, stride > 0 ? highest : lowest);
  Json part = Json::array();
  for (int64_t i = bound(start, stride > 0 ? lowest : highest); stride > 0 ? i < end : i > end;
       i += stride)
    part.push_back(items[static_cast<size_t>(i)]);
  if (subject.is_array()) return part;
  return join(part.get<std::vector<std::string>>(), "");
}

Json apply_operator(std::string_view sign, const Json& left, const Json& right) {
  if (sign == "==" || sign == "!=") return are_equal(left, right) == (sign == "==");
  if (sign.starts_with('<') || sign.starts_with('>')) return is_ordered(sign, left, right);
  if (sign == "in") return holds(right, left);
  if (sign == "~") return printed(left) + printed(right);
  if (sign == "+" && left.is_string()) return string_in(left) + string_in(right);
  if (sign == "+" && left.is_array() && right.is_array()) {
    Json both = left;
    for (const Json& item : right) both.push_back(item);
    return both;
  }
  return arithmetic(sign, integer_in(left), integer_in(right));
}

}  // namespace onnxtune::data::jinja
