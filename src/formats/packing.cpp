#include "formats/packing.h"

namespace onnxtune::formats {

std::string packing_obstacle(const quant::Layer& layer, const quant::Network& network,
                             unsigned bits) {
  if (layer.weight.size() % (8 / bits) == 0 && network.model.opset() >= 10) return {};
  return text("its weight cannot be packed in {}", bits == 4   ? "pairs"
                                                   : bits == 2 ? "fours"
                                                               : "eights");
}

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

std::string DecoderWriter::unpack(const std::string& bytes, unsigned bits, int step, int offset) {
  std::string& table = tables_[{bits, step, offset}];
  if (table.empty()) {
    std::vector<int8_t> values;
    for (unsigned byte = 0; byte < 256; ++byte) {
      for (unsigned end = 8; end > 0; end -= bits) {
        const auto field = static_cast<int>(byte % (1U << end) >> (end - bits));
        values.push_back(static_cast<int8_t>(step * field + offset));
      }
    }
    table = constant("fields", Tensor({256, 8 / bits}, std::move(values)));
  }
  return quant::Writer::step("Gather", {table, cast(bytes, DataType::kInt32)});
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
