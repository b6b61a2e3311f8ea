#include "data/image/settings.h"

#include <cmath>

#include "base/error.h"

namespace onnxtune::data {

const Json& ImageSettings::at(const std::string& key) const {
  static const Json absent;
  const auto found = values_.find(key);
  return found == values_.end() ? absent : *found;
}

void ImageSettings::refuse(const std::string& key) const {
  if (!has(key)) throw input_error(R"(has no "{}")", key);
  constexpr size_t kShown = 80;
  const std::string value = at(key).dump(-1, ' ', true, Json::error_handler_t::replace);
  throw input_error(R"(has "{}": {}, which onnxtune does not understand)", key,
                    value.size() > kShown ? value.substr(0, kShown) + "..." : value);
}

bool ImageSettings::on(const std::string& key) const {
  if (has(key) && !at(key).is_boolean()) refuse(key);
  return at(key) == true;
}

double ImageSettings::number(const std::string& key, const Json& value, double least,
                             double most) const {
  if (!value.is_number() || value.get<double>() < least || value.get<double>() > most) refuse(key);
  return value;
}

double ImageSettings::number(const std::string& key, double least, double most) const {
  return number(key, at(key), least, most);
}

double ImageSettings::length(const std::string& key, const Json& value) const {
  const double pixels = number(key, value, 1, 10'000);
  if (pixels != std::floor(pixels)) refuse(key);
  return pixels;
}

std::vector<float> ImageSettings::per_channel(const std::string& key, double least) const {
  std::vector<float> values;
  // A number iterates as a list of itself.
  for (const Json& value : at(key))
    values.push_back(static_cast<float>(number(key, value, least, 1e6)));
  if (at(key).is_object() || (values.size() != 1 && values.size() != 3)) refuse(key);
  return values;
}

SizeRule ImageSettings::size(const std::string& key, BareSize bare) const {
  const Json& value = at(key);
  const auto both = [&](const Json& height, const Json& width) {
    return whole_sides(length(key, width), length(key, height));
  };
  if (value.is_array() && value.size() == 2) return {both(value[0], value[1])};
  if (!value.is_object()) {
    if (bare == BareSize::kSquare) return {both(value, value)};
    if (bare == BareSize::kShortestEdge) return {.shortest = length(key)};
    return {.longest = length(key)};
  }
  Json parts = Json::object();
  parts.merge_patch(value);  // This drops the keys that are null.
  const auto holds = [&](std::initializer_list<const char*> names) {
    return names.size() == parts.size() &&
           std::ranges::all_of(names, [&](const char* name) { return parts.contains(name); });
  };
  if (holds({"height", "width"})) return {both(parts["height"], parts["width"])};
  if (holds({"max_height", "max_width"}))
    return {.box = both(parts["max_height"], parts["max_width"])};
  if (!holds({"shortest_edge"}) && !holds({"longest_edge"}) &&
      !holds({"shortest_edge", "longest_edge"}))
    refuse(key);
  const auto edge = [&](const char* name) {
    return parts.contains(name) ? length(key, parts[name]) : 0;
  };
  return {.shortest = edge("shortest_edge"), .longest = edge("longest_edge")};
}

Sides ImageSettings::sides(const std::string& key) const {
  const SizeRule rule = size(key, BareSize::kSquare);
  if (!rule.exact) refuse(key);
  return *rule.exact;
}

std::pair<size_t, Sides> ImageSettings::input_size(const std::string& key) const {
  const Json& value = at(key);
  if (!value.is_array() || value.size() != 3 || (value[0] != 1 && value[0] != 3)) refuse(key);
  return {value[0].get<size_t>(), whole_sides(length(key, value[2]), length(key, value[1]))};
}

}  // namespace onnxtune::data
