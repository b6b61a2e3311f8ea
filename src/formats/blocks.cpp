// The formats whose weights stay packed in memory, for ONNX Runtime's block kernels.

#include <numeric>

#include "formats/block_kernels.h"
#include "formats/packing.h"
#include "quant/block_smoothing.h"
#include "quant/smoothing.h"
#include "quant/table_products.h"

namespace onnxtune::formats {
namespace {

constexpr size_t kLeastBlock = 16;
constexpr size_t kNarrowBlock = 32;
constexpr size_t kWideBlock = 128;

/// The kernels take powers of two.
size_t dividing_block(size_t columns, size_t most) {
  while (columns % most != 0) most /= 2;
  return most;
}

bool has_block_kernel(const quant::WeightUse& use, const quant::Layer& layer) {
  const graph::Node& node = use.node;
  if (node.is("Gather"))
    return use.slot == 0 && node.attribute<int64_t>("axis", 0) == 0 && !layer.layout.transposed;
  const bool is_product = is_unscaled_product(node) || quant::is_table_product(node);
  return is_product && use.layout && use.layout->transposed == layer.layout.transposed;
}

/// Unsigned codes, as [channels, blocks, bytes]. The first of a byte takes its low bits.
Tensor packed_blocks(const Tensor& codes, const graph::WeightLayout& layout, quant::Blocks shape) {
  const std::span<const int8_t> values = codes.values<int8_t>();
  std::vector<uint8_t> bytes(values.size() * shape.bits / 8);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<uint8_t>(
        shape.bits == 8 ? values[i] + 128 : values[2 * i] + 8 + 16 * (values[2 * i + 1] + 8));
  }
  return {{static_cast<int64_t>(layout.rows), static_cast<int64_t>(layout.columns / shape.width),
           static_cast<int64_t>(shape.width) * shape.bits / 8},
          std::move(bytes)};
}

/// Of a table, whose rows are its channels.
std::vector<float> product_with(const quant::Layer& table, std::span<const float> input) {
  std::vector<float> products;
  for (const auto row : std::views::chunk(table.weight.values<float>(), std::ssize(input)))
    products.push_back(
        static_cast<float>(std::inner_product(row.begin(), row.end(), input.begin(), 0.0)));
  return products;
}

class BlockWeights : public Scheme {
 public:
  BlockWeights(std::string_view name, int bits, size_t widest,
               Arithmetic arithmetic = Arithmetic::kBlockInteger)
      : Scheme({name, bits, arithmetic, /*by_default=*/false}), widest_(widest) {}

  std::string refuses(const quant::Layer& layer, const quant::Network& network) const override {
    if (!network.target->takes_everything()) return "only ONNX Runtime has its kernels";
    if (network.model.opset() < 9) return text("{} needs opset 9", info().name);
    for (const quant::WeightUse& use : layer.uses) {
      if (layer.weight.rank() != 2 || !has_block_kernel(use, layer))
        return text("{} has no block kernel for this weight", use.node.op);
    }
    if (std::ranges::contains(network.model.graph.outputs, layer.weight_name, &ValueInfo::name))
      return "its weight is an output";
    const size_t least = widest_ > kNarrowBlock ? 2 * kNarrowBlock : kLeastBlock;
    if (shape_of(layer).width < least)
      return text("its {} inputs are no multiple of {}", layer.layout.columns, least);
    return half_range_obstacle(layer);
  }

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& network,
                      const LayerStatistics& statistics) const override {
    const graph::WeightLayout& layout = layer.layout;
    const quant::Blocks shape = shape_of(layer);
    const quant::Hessian* hessian = statistics.hessian;
    EncodedLayer encoded;
    quant::ErrorUse use = layer.is_looked_up() ? quant::ErrorUse::kTable : quant::ErrorUse::kPlain;
    if (hessian && layer.is_looked_up()) encoded.centre = dominant_mean(*hessian);
    std::optional<quant::ErrorModel> other;
    if (hessian && !encoded.centre.empty()) {
      use = quant::ErrorUse::kCentredTable;
      other = error_model(*hessian, 0, use);
      encoded.centre_product = product_with(layer, encoded.centre);
    } else if (shape.bits == 8 && is_large(network.model)) {
      // Most of the error is then that of the input, which no rounding of weights makes up for.
      other = quant::unrelated_error_model(statistics.models[0].loudness);
    }
    const quant::ErrorModel& own = other ? *other : statistics.models[0];
    if (hessian) {
      quant::BlockSmoothing smoothing =
          block_smoothing(layer.weight, layout, *hessian, own, shape, use);
      encoded.smoothing = std::move(smoothing.factors);
      encoded.input_cost = smoothing.input_cost;
    }
    if (encoded.smoothing.empty()) {
      encoded.weight = round_in_blocks(layer.weight, layout, {&own, 1}, shape);
    } else {
      const quant::ErrorModel model = smoothed_model(own, encoded.smoothing);
      encoded.weight =
          round_in_blocks(quant::smoothed_weight(layer.weight, layout, encoded.smoothing), layout,
                          {&model, 1}, shape);
    }
    encoded.weight.codes = packed_blocks(encoded.weight.codes, layout, shape);
    return encoded;
  }

  void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
              std::span<float> row) const override {
    const std::span<const uint8_t> bytes = encoded.weight.codes.values<uint8_t>();
    const size_t width = shape_of(layer).width;
    for (size_t column = 0; column < row.size(); ++column) {
      const size_t at = channel * layer.layout.columns + column;
      const int code =
          info().bits == 8 ? bytes[at] - 128 : (bytes[at / 2] >> (at % 2 * 4) & 15) - 8;
      row[column] = static_cast<float>(code) * encoded.weight.scales[at / width] *
                    (encoded.smoothing.empty() ? 1 : encoded.smoothing[column]);
    }
  }

  size_t bytes(const quant::Layer& layer, const quant::Network& /*network*/,
               const EncodedLayer& encoded) const override {
    return encoded.code_bytes() + 2 * encoded.weight.scales.size() + 4 * encoded.smoothing.size() +
           4 * (encoded.centre.size() + encoded.centre_product.size()) +
           3 * layer.weight_name.size() + 150 * (1 + layer.uses.size());
  }

  /// No node reads the float weight any more, so lower_blocks() writes all.
  std::string lower_weight(const quant::Layer& /*layer*/, const quant::Network& /*network*/,
                           const EncodedLayer& /*encoded*/,
                           DecoderWriter& /*writer*/) const override {
    return {};
  }

 private:
  quant::Blocks shape_of(const quant::Layer& layer) const {
    return {info().bits, dividing_block(layer.layout.columns, widest_)};
  }

  size_t widest_;
};

struct Int4 : BlockWeights {
  Int4() : BlockWeights("int4", 4, kNarrowBlock) {}
  /// For all the block formats.
  void lower_graph(Lowering& work) const override { lower_blocks(work); }
};

struct Int4Wide : BlockWeights {
  Int4Wide() : BlockWeights("int4-wide", 4, kWideBlock) {}
};

struct Int4Float : BlockWeights {
  Int4Float() : BlockWeights("int4-float", 4, kNarrowBlock, Arithmetic::kBlockFloat) {}
  std::optional<Format> encodes_like() const override { return Format::kInt4; }
};

struct Int8Block : BlockWeights {
  Int8Block() : BlockWeights("int8-block", 8, kNarrowBlock) {}
};

struct Int8Wide : BlockWeights {
  Int8Wide() : BlockWeights("int8-wide", 8, kWideBlock) {}
};

const Schemes::Add<Int4> int4_scheme(Format::kInt4);
const Schemes::Add<Int4Wide> int4_wide_scheme(Format::kInt4Wide);
const Schemes::Add<Int4Float> int4_float_scheme(Format::kInt4Float);
const Schemes::Add<Int8Block> int8_block_scheme(Format::kInt8Block);
const Schemes::Add<Int8Wide> int8_wide_scheme(Format::kInt8Wide);

}  // namespace
}  // namespace onnxtune::formats
