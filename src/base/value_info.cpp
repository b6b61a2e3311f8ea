#include "base/value_info.h"

namespace onnxtune {

bool ValueInfo::allows(const Shape& shape) const {
  return !dims || std::ranges::equal(*dims, shape, &Dim::allows);
}

std::vector<Dim> fixed_dims(const Shape& shape) {
  std::vector<Dim> dims;
  for (const int64_t size : shape) dims.push_back({.size = size});
  return dims;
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

}  // namespace onnxtune
