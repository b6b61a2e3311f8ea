#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "report/json/result_json.h"

// One function for each struct, `fields(Codec& io, T& s)`, lists its members in the order of the
// JSON. The same function writes the struct, reads it, and describes it for Python.

/// Maps members of `s` to the keys of the same names: FIELDS(s.name, empty_as_null(s.hash)).
#define FIELDS(...) io.members(#__VA_ARGS__, __VA_ARGS__)

namespace onnxtune::reporting {

/// The overloads in fields.h are found by their arguments.
void fields() = delete;

/// How a member departs from the rule that its key is always there, with its value.
enum class Presence : std::uint8_t { kEmptyAsNull, kOnlyIfSet, kAddedLater };

template <Presence kPresence, typename T>
struct Marked {
  T& member;
};

/// For text, a path or a list.
template <typename T>
Marked<Presence::kEmptyAsNull, T> empty_as_null(T& member) {
  return {member};
}
/// For an optional whose key is left out, and not null.
template <typename T>
Marked<Presence::kOnlyIfSet, T> only_if_set(T& member) {
  return {member};
}
/// For a key that an earlier release did not write. One that can be null may be missing anyway.
template <typename T>
Marked<Presence::kAddedLater, T> added_later(T& member) {
  return {member};
}

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Args>
inline constexpr bool kIsA<Template<Args...>, Template> = true;

/// Writes the members of one struct to a JSON object, or reads them from one. Reading throws
/// InputError or Json::exception.
class Codec {
 public:
  template <typename T>
  static Json encode(const T& value) {
    if constexpr (kIsA<T, std::optional>) {
      return value ? encode(*value) : Json();
    } else if constexpr (kIsA<T, results::Named>) {
      Json object = Json::object();
      for (const auto& [name, entry] : value) object[name] = encode(entry);
      return object;
    } else if constexpr (kIsA<T, std::vector>) {
      Json list = Json::array();
      for (const auto& entry : value) list.push_back(encode(entry));
      return list;
    } else if constexpr (std::is_enum_v<T>) {
      return to_string(value);
    } else if constexpr (std::is_arithmetic_v<T> || kIsA<T, std::basic_string>) {
      return value;
    } else {
      Json object = Json::object();
      Codec writer(&object, nullptr);
      fields(writer, const_cast<T&>(value));  // A writer changes no member.
      return object;
    }
  }
  static Json encode(const std::filesystem::path& path) { return path.string(); }
  static Json encode(const results::Dim& dim);
  static Json encode(const results::Element& element);

  template <typename T>
  static void decode(const Json& json, T& value) {
    if constexpr (kIsA<T, std::optional>) {
      if (!json.is_null()) decode(json, value.emplace());
    } else if constexpr (kIsA<T, results::Named>) {
      for (const auto& [name, entry] : json.get_ref<const Json::object_t&>())
        decode(entry, value.emplace_back(name, typename T::value_type::second_type()).second);
    } else if constexpr (kIsA<T, std::vector>) {
      for (const Json& entry : json.get_ref<const Json::array_t&>())
        decode(entry, value.emplace_back());
    } else if constexpr (requires { words(value); }) {
      value = from_word<T>(json.get<std::string>());
    } else if constexpr (std::is_enum_v<T>) {
      value = from_string<T>(json.get<std::string>());
    } else if constexpr (std::is_same_v<T, bool> || kIsA<T, std::basic_string>) {
      value = json.get<T>();
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(whole_number(json));
    } else {
      Codec reader(nullptr, &json);
      fields(reader, value);
    }
  }
  /// Null is NaN, since JSON writes a NaN or an infinity so.
  static void decode(const Json& json, double& number);
  static void decode(const Json& json, std::filesystem::path& path);
  static void decode(const Json& json, results::Dim& dim);
  static void decode(const Json& json, results::Element& element);

  /// The type of a member, as Python writes it. The members of a struct are added to `types`.
  template <typename T>
  static std::string describe(Json& types) {
    if constexpr (kIsA<T, std::optional>) {
      return describe<typename T::value_type>(types) + " | None";
    } else if constexpr (kIsA<T, results::Named>) {
      return "dict[str, " + describe<typename T::value_type::second_type>(types) + "]";
    } else if constexpr (kIsA<T, std::vector>) {
      return "list[" + describe<typename T::value_type>(types) + "]";
    } else if constexpr (requires { words(T()); }) {
      return "Literal" + Json(words(T())).dump();
    } else if constexpr (std::is_enum_v<T>) {
      return "Literal" + Json(names_of<T>()).dump();
    } else if constexpr (std::is_arithmetic_v<T>) {
      return std::is_same_v<T, bool> ? "bool" : std::is_integral_v<T> ? "int" : "float";
    } else if constexpr (std::is_convertible_v<T, std::string>) {
      return std::is_same_v<T, std::string> ? "str" : "Path";
    } else if constexpr (std::is_same_v<T, results::Dim>) {
      return "int | str | None";
    } else if constexpr (std::is_same_v<T, results::Element>) {
      return "bool | int | float | str";
    } else {
      Json members = Json::object();
      Codec describer(&members, nullptr);
      describer.types_ = &types;
      T any;
      fields(describer, any);
      std::string name = class_name(typeid(T));
      types[name] = std::move(members);
      return name;
    }
  }

  template <typename T>
  void field(const std::string& key, T& member) {
    if (types_) {
      (*out_)[key] = describe<T>(*types_);
      // So that the members which depend on it are listed too.
      if constexpr (std::is_same_v<T, std::optional<size_t>>) member = 0;
    } else if (out_) {
      (*out_)[key] = encode(member);
    } else if (!kIsA<T, std::optional> || has(key)) {
      read_keys_.push_back(key);
      decode(in_->at(key), member);
    }
  }

  template <Presence kPresence, typename T>
  void field(const std::string& key, Marked<kPresence, T> marked) {
    T& member = marked.member;
    if (types_) {
      const bool may_be_null = kPresence == Presence::kEmptyAsNull && !kIsA<T, std::vector>;
      (*out_)[key] = describe<T>(*types_) + (may_be_null ? " | None" : "");
    } else if (in_) {
      if (has(key)) field(key, member);
    } else if constexpr (kPresence == Presence::kEmptyAsNull) {
      (*out_)[key] = member.empty() ? Json() : encode(member);
    } else if constexpr (kPresence == Presence::kOnlyIfSet) {
      if (member) field(key, member);
    } else {
      field(key, member);
    }
  }

  /// See FIELDS.
  template <typename... Members>
  void members(std::string_view source, Members&&... list) {
    (field(take_key(source), list), ...);
  }

  /// The members of a base class.
  template <typename Base>
  void base(Base& part) {
    fields(*this, part);
  }

  /// The format, its version, and the version of onnxtune. Reading checks the first two.
  void document(const Document& kind, Result& result);

  /// The entries of a map, as keys of this object: those that are `released`, null where the map
  /// has none, and then any others.
  void limits(const std::vector<std::string>& released, results::Named<double>& map);

  /// Likewise. No member that comes after these may be a number or an interval.
  void metrics(const std::vector<std::string>& released, results::Metrics& maps);

  /// `identity` and `files`, if there is a folder.
  void folder(FolderResult& result);

 private:
  Codec(Json* out, const Json* in);

  /// Whether the object that is read has a value other than null there.
  bool has(const std::string& key) const;

  /// TuneResult::Budget gives "TuneResultBudget".
  static std::string class_name(const std::type_info& type);
  static std::string take_key(std::string_view& source);
  static std::uint64_t whole_number(const Json& json);

  Json* out_;  // One of the two is null.
  const Json* in_;
  Json* types_ = nullptr;  ///< If set, `out_` gets each member's type in place of its value.
  std::vector<std::string> read_keys_;
};

}  // namespace onnxtune::reporting
