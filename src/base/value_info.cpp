#include "base/value_info.h"

#include <cmath>
#include <ranges>

namespace onnxtune::inline base {

bool ValueInfo::allows(const Shape& shape) const {
  return !dims || std::ranges::equal(*dims, shape, &Dim::allows);
}

bool ValueInfo::is_fixed() const { return dims && std::ranges::all_of(*dims, &Dim::fixed); }

Shape ValueInfo::sizes() const {
  return dims ? Shape(std::from_range, std::views::transform(*dims, &Dim::size)) : Shape();
}

Tensor quantized_for(const ValueInfo& input, const Tensor& values) {
  if (!input.quantization || !is_floating(values.type()) || !all_finite(values)) return values;
  const auto [scale, zero_point] = *input.quantization;
  const auto [lowest, highest] = value_range(input.type);
  const Tensor floats = convert(values, DataType::kFloat);
  std::vector<double> codes;
  for (const float value : floats.values<float>()) {
    // In float32, as QuantizeLinear divides.
    const double code = std::nearbyint(value / static_cast<float>(scale));
    codes.push_back(std::clamp(code + static_cast<double>(zero_point), static_cast<double>(lowest),
                               static_cast<double>(highest)));
  }
  return convert(Tensor(values.shape(), std::move(codes)), input.type);
}

Tensor dequantized(const Tensor& codes, const std::optional<Quantization>& quantization) {
  if (!quantization || is_floating(codes.type())) return codes;
  const Tensor wide = convert(codes, DataType::kInt64);
  std::vector<float> values;
  for (const int64_t code : wide.values<int64_t>()) {
    values.push_back(static_cast<float>(code - quantization->zero_point) *
                     static_cast<float>(quantization->scale));
  }
  return {codes.shape(), std::move(values)};
}

std::vector<Dim> fixed_dims(const Shape& shape) {
  std::vector<Dim> dims;
  for (const int64_t size : shape) dims.push_back({.size = size});
  return dims;
}

std::vector<std::string> value_names(std::span<const ValueInfo> values) {
  return {std::from_range, std::views::transform(values, &ValueInfo::name)};
}

std::string describe(const ValueInfo& info) {
  if (info.type == DataType::kUndefined) return "not a tensor";
  if (!info.dims) return to_string(info.type) + " of any shape";
  std::vector<std::string> parts;
  for (const Dim& dim : *info.dims) {
    const std::string symbol = dim.symbol.empty() ? "?" : dim.symbol;
    parts.push_back(dim.fixed() ? std::to_string(dim.size) : symbol);
  }
  return text("{} [{}]", to_string(info.type), join(parts));
}

}  // namespace onnxtune::inline base
