// The weight-only formats whose codes do not fill whole bytes. They differ only in how many weights
// share a word. ONNX's own int4 would need opset 21, and ONNX Runtime would decode it
// on every call, or change the arithmetic. These plain operators are folded at load.

#include <cmath>

#include "formats/packing.h"
#include "quant/kernels.h"
#include "quant/words.h"

namespace onnxtune::formats {
namespace {

template <typename... Sizes>
Shape dims(Sizes... sizes) {
  return {static_cast<int64_t>(sizes)...};
}

/// Whether the channels are the last axis, as of a MatMul. Words are then stored in that order too,
/// since a runtime holds every step's result while it folds, and a Transpose would be one more.
bool has_channels_last(const graph::WeightLayout& layout) {
  return layout.transposed && layout.groups == 1 && layout.taps == 1;
}

/// The shapes that broadcast to all the weights.
struct WordShapes {
  Shape words;
  Shape multipliers;
  Shape scale_words;
  Shape scale_multipliers;
  Shape exponents;
};

WordShapes word_shapes(const graph::WeightLayout& layout, const quant::WordLayout& shape) {
  const auto [fields, stride, width, blocks, parts] = shape;
  const size_t each = shape.part_blocks();
  if (has_channels_last(layout))
    return {dims(parts, each, width, 1, stride), dims(fields, 1), dims(each, 1, 1, stride),
            dims(parts, 1, 1, fields, 1), dims(fields, stride)};
  return {dims(stride, parts, each, width), dims(fields, 1, 1, 1, 1), dims(stride, 1, each, 1),
          dims(fields, 1, parts, 1, 1), dims(fields, stride, 1, 1, 1)};
}

template <typename Word>
std::vector<Word> transposed(const std::vector<Word>& matrix, size_t columns) {
  std::vector<Word> result(matrix.size());
  const size_t rows = matrix.size() / columns;
  quant::for_each_in_tiles(rows, columns, [&](size_t row, size_t column) {
    result[column * rows + row] = matrix[row * columns + column];
  });
  return result;
}

/// Drops the spare channels, and gives the rest the weight's shape and name.
void write_as_weight(const quant::Layer& layer, size_t all_channels, std::string value,
                     DecoderWriter& writer) {
  const graph::WeightLayout& layout = layer.layout;
  const Shape& wanted = layer.weight.shape();
  const bool is_last = has_channels_last(layout);
  const auto vector = [&](Shape numbers) {
    return writer.shared(vector_tensor(std::move(numbers)));
  };
  const bool is_first = !layout.transposed && layer.weight.dim(0) == layout.channels();
  Shape shape = is_last ? dims(layout.columns, -1) : is_first ? wanted : dims(-1, layout.columns);
  shape[is_last ? 1 : 0] = -1;
  value = writer.step("Reshape", {value, vector(shape)});
  if (all_channels > layout.channels())
    value = writer.step(
        "Slice", {value, vector({0}), vector(dims(layout.channels())), vector({is_last ? 1 : 0})});
  if (layout.transposed && !is_last) {
    value =
        writer.step("Reshape", {value, vector(dims(layout.groups, layout.rows, -1, layout.taps))});
    value = writer.step("Transpose", {value}, {{"perm", Shape{0, 2, 1, 3}}});
  }
  if (!is_first && (!is_last || wanted.size() != 2))
    writer.step("Reshape", {value, vector(wanted)});
  writer.last().outputs = {layer.weight_name};
}

template <typename Word>
class PackedWeights : public Scheme {
 public:
  PackedWeights(std::string_view name, int bits, size_t fields)
      : Scheme({name, bits}), fields_(fields) {}

  std::string refuses(const quant::Layer& layer, const quant::Network& network) const override {
    const std::span<const float> values = layer.weight.values<float>();
    if (layer.unknown_use && 10 * std::ranges::count(values, 0.0F) > std::ssize(values))
      return "it may be a mask, and its zeros would not stay exact";
    return network.model.opset() < 10 ? text("{} needs opset 10", info().name) : "";
  }

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& /*network*/,
                      const LayerStatistics& statistics) const override {
    const quant::WordLayout shape(layer.layout, fields_);
    auto weight = quant::round_to_words<Word>(layer.weight, layer.layout, statistics.models, shape);
    const WordShapes shapes = word_shapes(layer.layout, shape);
    const auto stored = [&](const Shape& own, auto words) {
      return Tensor(own, has_channels_last(layer.layout) ? std::move(words)
                                                         : transposed(words, shape.stride));
    };
    EncodedLayer encoded{
        {stored(shapes.words, std::move(weight.words)), std::move(weight.exponents), weight.cost}};
    if (shape.blocks > 1)
      encoded.scale_codes = stored(shapes.scale_words, std::move(weight.scale_words));
    encoded.scale_step = weight.spread;
    return encoded;
  }

  void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
              std::span<float> row) const override {
    const quant::WordLayout shape(layer.layout, fields_);
    const size_t field = channel / shape.stride;
    const bool is_last = has_channels_last(layer.layout);
    const size_t step = is_last ? shape.stride : 1;
    const auto start = [&](const Tensor& all) {
      return channel % shape.stride * (is_last ? 1 : all.size() / shape.stride);
    };
    const Word* words = &encoded.weight.codes.values<Word>()[start(encoded.weight.codes)];
    const int32_t* scale_words =
        shape.blocks > 1 ? &encoded.scale_codes.values<int32_t>()[start(encoded.scale_codes)]
                         : nullptr;
    const Word multiplier = quant::word_multipliers<Word>(fields_)[field];
    const std::span<const int32_t> multipliers =
        quant::word_multipliers<int32_t>(fields_ * shape.parts);
    for (size_t part = 0, at = 0; part < shape.parts; ++part) {
      for (size_t block = 0; block < shape.part_blocks(); ++block) {
        const float own = scale_words ? quant::word_field(scale_words[block * step],
                                                          multipliers[field * shape.parts + part])
                                      : 0;
        const float scale = std::exp(own * encoded.scale_step + encoded.weight.scales[channel]);
        for (const size_t end = at + shape.width; at < end; ++at)
          row[at] = quant::word_field(words[at * step], multiplier) * scale;
      }
    }
  }

  size_t bytes(const quant::Layer& layer, const quant::Network& /*network*/,
               const EncodedLayer& encoded) const override {
    return encoded.code_bytes() + 2 * encoded.weight.scales.size() +
           (encoded.scale_codes.defined() ? 440 : 260) + layer.weight_name.size();
  }

  std::string lower_weight(const quant::Layer& layer, const quant::Network& /*network*/,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override {
    const quant::WordLayout shape(layer.layout, fields_);
    const WordShapes shapes = word_shapes(layer.layout, shape);
    const auto fields_of = [&](const std::string& words, const Tensor& multipliers) {
      return writer.cast(writer.step("Mul", {words, writer.shared(multipliers)}), DataType::kFloat);
    };
    std::string exponents = writer.cast(
        writer.constant(layer.weight_name + ".s",
                        convert(Tensor(shapes.exponents, encoded.weight.scales), DataType::kHalf)),
        DataType::kFloat);
    if (shape.blocks > 1) {
      std::vector<int32_t> multipliers = quant::word_multipliers<int32_t>(fields_ * shape.parts);
      if (has_channels_last(layer.layout)) multipliers = transposed(multipliers, shape.parts);
      const std::string own =
          fields_of(writer.constant(layer.weight_name + ".b", encoded.scale_codes),
                    {shapes.scale_multipliers, std::move(multipliers)});
      exponents = writer.step(
          "Add", {writer.step("Mul", {own, writer.shared(scalar(encoded.scale_step))}), exponents});
    }
    std::string codes = writer.codes(layer, encoded.weight.codes);
    const std::string values = writer.step(
        "Mul", {fields_of(codes, {shapes.multipliers, quant::word_multipliers<Word>(fields_)}),
                writer.step("Exp", {exponents})});
    write_as_weight(layer, fields_ * shape.stride, values, writer);
    return codes;
  }

 private:
  size_t fields_;
};

// A name says how many bits a weight would need to be as exact with one scale for each channel.
using AddWidth = Schemes::Add<PackedWeights<int32_t>>;
using AddLongWidth = Schemes::Add<PackedWeights<int64_t>>;
const AddWidth w2_scheme(Format::kW2, "w2", 2, 12U);
const AddWidth w3_scheme(Format::kW3, "w3", 3, 10U);
const AddWidth w4_scheme(Format::kW4, "w4", 4, 8U);
const AddWidth w5_scheme(Format::kW5, "w5", 5, 7U);
const AddWidth w6_scheme(Format::kW6, "w6", 6, 6U);
const AddWidth w7_scheme(Format::kW7, "w7", 7, 5U);
const AddLongWidth w8_packed_scheme(Format::kW8Packed, "w8-packed", 7, 9U);
const AddWidth w9_scheme(Format::kW9, "w9", 9, 4U);
const AddLongWidth w10_scheme(Format::kW10, "w10", 10, 7U);
const AddWidth w11_scheme(Format::kW11, "w11", 11, 3U);

}  // namespace
}  // namespace onnxtune::formats
