#include "formats/packing.h"

namespace onnxtune::formats {

std::string half_range_obstacle(const quant::Layer& layer) {
  if (layer.largest > quant::kLargestHalf) return "its weight is too large for half precision";
  if (layer.largest > 0 && layer.largest < 1e-5F)
    return "its weight is too small for half precision";
  return {};
}

Tensor unsigned_codes(const Tensor& codes, int bits) {
  std::vector<uint8_t> moved;
  moved.reserve(codes.size());
  for (const int8_t code : codes.values<int8_t>())
    moved.push_back(static_cast<uint8_t>(code + quant::weight_limit(bits) + 1));
  return {codes.shape(), std::move(moved)};
}

void DecoderWriter::scale(const quant::Layer& layer, const std::vector<float>& scales,
                          const std::string& floats) {
  Shape shape;
  if (scales.size() > 1) {
    shape.resize(layer.weight.rank() - layer.layout.scale_axis.value_or(0), 1);
    shape[0] = std::ssize(scales);
  }
  node("Mul", {floats, constant(layer.weight_name + ".s", Tensor(shape, scales))},
       layer.weight_name);
}

}  // namespace onnxtune::formats
