#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "onnxtune/options.h"
#include "options/words.h"

// Ties an option to the field that it sets.

namespace onnxtune::options {

enum class ValueKind : std::uint8_t {
  kSwitch,
  kText,
  kNumber,
  kPercentage,  ///< Typed as "98%", and stored as 0.98.
  kSeconds,
  kPath,
  kNameOrPath,
};

using Words = std::vector<std::string>;

/// Holds a reference to the field, which must outlive it.
struct OptionField {
  ValueKind kind = ValueKind::kText;
  /// Takes one word as it was typed. Throws InputError.
  std::function<void(const std::string&)> set;
  /// The words that would give the field its present value, one for each call of `set`.
  std::function<Words()> words;
  Words choices;          ///< For completion.
  bool is_list = false;   ///< A word holds items between commas.
  bool repeats = false;   ///< The option may be given several times.
  bool is_whole = false;  ///< A number may have no fraction.
  bool* on = nullptr;     ///< The field of a switch.
};

template <typename T>
T value_from(std::string_view word) {
  if constexpr (std::is_enum_v<T>) {
    return from_string<T>(word);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return number_from<T>(word);
  } else if constexpr (std::is_same_v<T, NamedShape>) {
    return shape_from(word);
  } else {
    if (std::is_same_v<T, std::filesystem::path> && word.empty())
      throw input_error("the path is empty");
    return T(word);
  }
}

template <typename T>
std::string word_for(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(to_string(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return text("{}", value);
  } else if constexpr (std::is_same_v<T, NamedShape>) {
    return shape_word(value);
  } else {
    return value;
  }
}

template <typename T>
Words words_for(const std::vector<T>& values) {
  Words words;
  for (const T& value : values) words.push_back(word_for(value));
  return words;
}

/// The kind and the choices follow from the type.
template <typename T>
OptionField field_of_type(std::function<void(const std::string&)> set,
                          std::function<Words()> words) {
  OptionField field{.set = std::move(set), .words = std::move(words)};
  if constexpr (std::is_enum_v<T>) field.choices = names_of<T>();
  if constexpr (std::is_arithmetic_v<T>) field.kind = ValueKind::kNumber;
  field.is_whole = std::is_integral_v<T>;
  if constexpr (std::is_same_v<T, std::filesystem::path>) field.kind = ValueKind::kPath;
  return field;
}

inline OptionField switch_field(bool& on) {
  return {.kind = ValueKind::kSwitch,
          .set = [&on](const std::string&) { on = true; },
          .words = [&on] { return Words(on ? 1 : 0); },
          .on = &on};
}

template <typename T>
OptionField single_field(T& field) {
  return field_of_type<T>([&field](const std::string& word) { field = value_from<T>(word); },
                          [&field] { return Words{word_for(field)}; });
}

template <typename T>
OptionField single_field(std::optional<T>& field, T (*parse)(std::string_view) = value_from<T>) {
  return field_of_type<T>([&field, parse](const std::string& word) { field = parse(word); },
                          [&field] { return field ? Words{word_for(*field)} : Words{}; });
}

/// Each use of the option adds one value.
template <typename T>
OptionField repeated_field(std::vector<T>& values, T (*parse)(std::string_view) = value_from<T>) {
  OptionField field =
      field_of_type<T>([&values, parse](const std::string& word) { values.push_back(parse(word)); },
                       [&values] { return words_for(values); });
  field.repeats = true;
  return field;
}

/// Whether a second list adds to the first, or takes its place.
enum class SecondList : std::uint8_t { kAdds, kReplaces };

template <typename T>
OptionField list_field(std::vector<T>& values, SecondList second = SecondList::kAdds) {
  OptionField field = field_of_type<T>(
      [&values, second](const std::string& list) {
        if (second == SecondList::kReplaces) values.clear();
        for (const std::string& item : items_from(list)) values.push_back(value_from<T>(item));
      },
      [&values] { return values.empty() ? Words{} : Words{join(words_for(values), ",")}; });
  field.is_list = true;
  field.repeats = second == SecondList::kAdds;
  return field;
}

}  // namespace onnxtune::options
