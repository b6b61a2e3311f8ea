#include "base/value_json.h"

namespace onnxtune::inline base {

Json values_json(const std::vector<ValueInfo>& values) {
  Json list = Json::array();
  for (const ValueInfo& value : values) {
    Json shape;
    if (value.dims) {
      shape = Json::array();
      for (const Dim& dim : *value.dims) {
        const Json symbol = dim.symbol.empty() ? Json() : Json(dim.symbol);
        shape.push_back(dim.fixed() ? Json(dim.size) : symbol);
      }
    }
    list.push_back(
        {{"name", value.name},
         {"type", value.type == DataType::kUndefined ? Json() : Json(to_string(value.type))},
         {"shape", shape}});
    if (const std::optional<Quantization>& codes = value.quantization)
      list.back().update({{"scale", codes->scale}, {"zero_point", codes->zero_point}});
  }
  return list;
}

std::vector<ValueInfo> values_from(const Json& list) {
  std::vector<ValueInfo> values;
  for (const Json& entry : list.get_ref<const Json::array_t&>()) {
    ValueInfo& value = values.emplace_back(ValueInfo{.name = entry.at("name")});
    if (const Json& type = entry.at("type"); !type.is_null())
      value.type = data_type_named(type.get<std::string>()).value_or(DataType::kUndefined);
    if (entry.value("scale", 0.0) > 0 && element_size(value.type) > 0 && !is_floating(value.type))
      value.quantization = {entry.at("scale"), entry.value("zero_point", int32_t{0})};
    if (entry.at("shape").is_null()) continue;
    std::vector<Dim>& dims = value.dims.emplace();
    for (const Json& dim : entry.at("shape")) {
      dims.push_back({.size = dim.is_number_integer() ? dim.get<int64_t>() : -1,
                      .symbol = dim.is_string() ? dim.get<std::string>() : ""});
    }
  }
  return values;
}

}  // namespace onnxtune::inline base
