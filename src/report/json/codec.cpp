#include "report/json/codec.h"

#include <cxxabi.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <ranges>
#include <variant>

#include "onnxtune/onnxtune.h"
#include "report/json/fields.h"

namespace onnxtune::reporting {
namespace {

bool is_interval(const Json& json) {
  return json.contains("estimate") && json.contains("low") && json.contains("high");
}

}  // namespace

Codec::Codec(Json* out, const Json* in) : out_(out), in_(in) {
  if (in && !in->is_object())
    throw input_error("is not a whole run: type must be object, but is {}", in->type_name());
}

bool Codec::has(const std::string& key) const {
  return in_->contains(key) && !in_->at(key).is_null();
}

std::string Codec::class_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> full(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name;
  for (const auto part : std::views::split(std::string_view(full.get()), ':')) {
    if (!part.empty() && std::isupper(part.front()) != 0) name.append_range(part);
  }
  return name;
}

std::string Codec::take_key(std::string_view& source) {
  source.remove_prefix(source.find('.') + 1);
  return std::string(source.substr(0, source.find_first_of(",)")));
}

std::uint64_t Codec::whole_number(const Json& json) {
  if (json.is_number_float() && std::abs(json.get<double>()) > 1e18)
    throw input_error("holds a figure that is out of range");
  return static_cast<std::uint64_t>(json.get<std::int64_t>());
}

Json Codec::encode(const results::Dim& dim) {
  if (dim.size >= 0) return dim.size;
  return dim.symbol.empty() ? Json() : Json(dim.symbol);
}

void Codec::decode(const Json& json, results::Dim& dim) {
  if (json.is_number()) decode(json, dim.size);
  if (json.is_string()) decode(json, dim.symbol);
}

Json Codec::encode(const results::Element& element) {
  if (const double* number = std::get_if<double>(&element); number && !std::isfinite(*number))
    return std::isnan(*number) ? "nan" : *number > 0 ? "inf" : "-inf";
  return std::visit([](const auto& value) { return Json(value); }, element);
}

void Codec::decode(const Json& json, results::Element& element) {
  switch (json.type()) {
    case Json::value_t::boolean: element = json.get<bool>(); break;
    case Json::value_t::number_integer: element = json.get<std::int64_t>(); break;
    case Json::value_t::number_unsigned: element = json.get<std::uint64_t>(); break;
    case Json::value_t::number_float: element = json.get<double>(); break;
    default: element = json.get<std::string>();
  }
}

void Codec::decode(const Json& json, double& number) {
  number = json.is_null() ? std::nan("") : json.get<double>();
}

void Codec::decode(const Json& json, std::filesystem::path& path) {
  path = json.get<std::string>();
}

void Codec::document(const Document& kind, Result& result) {
  if (types_) return;
  if (out_) {
    *out_ = new_document(kind.format, kind.version);
    (*out_)["onnxtune"] = result.version.empty() ? version() : result.version;
    return;
  }
  checked_document({{"format", in_->value("format", Json())},
                    {"format_version", in_->value("format_version", Json())}},
                   kind.format, kind.version);
  field("onnxtune", result.version);
}

void Codec::limits(const std::vector<std::string>& released, results::Named<double>& map) {
  if (types_) return field("limits", map);
  if (out_) {
    for (const std::string& key : released) (*out_)[key] = nullptr;
    for (const auto& [key, limit] : map) (*out_)[key] = limit;
    return;
  }
  for (const auto& [key, value] : in_->get_ref<const Json::object_t&>()) {
    const bool is_limit = value.is_number() && (key.starts_with("min_") || key.starts_with("max_"));
    if (is_limit || (std::ranges::contains(released, key) && !value.is_null()))
      map.set(key, value.get<double>());
  }
}

void Codec::metrics(const std::vector<std::string>& released, results::Metrics& maps) {
  if (types_) {
    field("intervals", maps.intervals);
    return field("numbers", maps.numbers);
  }
  if (out_) {
    for (const std::string& key : released) (*out_)[key] = nullptr;
    for (const auto& [name, number] : maps.numbers) (*out_)[name] = number;
    for (const auto& [name, interval] : maps.intervals) (*out_)[name] = encode(interval);
    return;
  }
  for (const auto& [key, value] : in_->get_ref<const Json::object_t&>()) {
    if (std::ranges::contains(read_keys_, key)) continue;
    if (is_interval(value)) {
      decode(value, maps.intervals.set(key, {}));
    } else if (value.is_number() || (std::ranges::contains(released, key) && !value.is_null())) {
      maps.numbers.set(key, value.get<double>());
    }
  }
}

void Codec::folder(FolderResult& result) {
  if (types_) return field("files", result.files);
  if (in_ && has("identity")) result.identity = to_text(in_->at("identity"));
  if (result.identity.empty()) return;
  if (out_) (*out_)["identity"] = Json::parse(result.identity);
  field("files", result.files);
}

}  // namespace onnxtune::reporting
