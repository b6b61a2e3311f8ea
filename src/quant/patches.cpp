#include "quant/patches.h"

#include "base/indices.h"

namespace onnxtune {
namespace {

/// One at random from each of `limit` equal stretches.
std::vector<size_t> choose(size_t positions, size_t limit, Random& random) {
  if (positions <= limit) return indices(positions);
  std::vector<size_t> chosen;
  for (size_t i = 0; i < limit; ++i) {
    const size_t first = i * positions / limit;
    chosen.push_back(first + random.below((i + 1) * positions / limit - first));
  }
  return chosen;
}

struct Axis {
  int64_t input;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad = 0;  ///< Before the first input.
  int64_t output = 0;
};

std::vector<Axis> spatial_axes(const Node& node, const Shape& weight, const Shape& input) {
  const size_t rank = weight.size() - 2;
  const auto strides = node.attribute("strides", Shape(rank, 1));
  const auto dilations = node.attribute("dilations", Shape(rank, 1));
  const auto pads = node.attribute("pads", Shape(2 * rank, 0));
  const auto auto_pad = node.attribute<std::string>("auto_pad", "NOTSET");
  std::vector<Axis> axes;
  for (size_t i = 0; i < rank; ++i) {
    Axis axis{input.at(i + 2), weight[i + 2], strides.at(i), dilations.at(i)};
    const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
    if (node.is("ConvTranspose")) {
      // With an explicit output shape the crop is not known, and a little margin does no harm.
      axis.pad = pads.at(i);
      axis.output = (axis.input - 1) * axis.stride + reach - axis.pad - pads.at(i + rank);
    } else if (auto_pad.starts_with("SAME")) {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      const int64_t total =
          std::max<int64_t>(0, (axis.output - 1) * axis.stride + reach - axis.input);
      axis.pad = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    } else {
      axis.pad = pads.at(i);
      axis.output = (axis.input + axis.pad + pads.at(i + rank) - reach) / axis.stride + 1;
    }
    axes.push_back(axis);
  }
  return axes;
}

/// Where in one input channel a kernel tap falls, for an output position; -1 in the padding.
int64_t source_of(std::span<const Axis> axes, bool transposed, int64_t position, int64_t tap) {
  int64_t offset = 0;
  int64_t step = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    const Axis& axis = axes[i];
    const int64_t out = position % axis.output;
    const int64_t shift = tap % axis.kernel * axis.dilation - axis.pad;
    if (transposed && (out - shift) % axis.stride != 0) return -1;
    const int64_t at = transposed ? (out - shift) / axis.stride : out * axis.stride + shift;
    if (at < 0 || at >= axis.input) return -1;
    offset += at * step;
    step *= axis.input;
    position /= axis.output;
    tap /= axis.kernel;
  }
  return offset;
}

Patches convolution_patches(const Node& node, const Shape& weight_shape, const WeightLayout& layout,
                            const Tensor& input, size_t limit, Random& random) {
  const std::vector<Axis> axes = spatial_axes(node, weight_shape, input.shape());
  size_t outputs = 1;
  for (const Axis& axis : axes) outputs *= std::max<int64_t>(axis.output, 0);
  const size_t channels = input.dim(1);
  const size_t area = input.size() / input.dim(0) / channels;
  const std::span<const float> values = input.values<float>();

  Patches patches{.positions = input.dim(0) * outputs};
  const std::vector<size_t> chosen = choose(patches.positions, limit, random);
  patches.values.resize(chosen.size() * channels * layout.taps);
  float* row = patches.values.data();
  for (const size_t position : chosen) {
    for (size_t tap = 0; tap < layout.taps; ++tap) {
      const int64_t source =
          source_of(axes, layout.transposed, static_cast<int64_t>(position % outputs),
                    static_cast<int64_t>(tap));
      if (source < 0) continue;
      const float* in = &values[position / outputs * channels * area + source];
      for (size_t c = 0; c < channels; ++c) row[c * layout.taps + tap] = in[c * area];
    }
    row += channels * layout.taps;
  }
  return patches;
}

}  // namespace

Patches sample_patches(const Node& node, const Shape& weight_shape, const WeightLayout& layout,
                       const Tensor& input, size_t limit, Random& random) {
  if (input.size() == 0) return {};
  if (node.is("Conv") || node.is("ConvTranspose")) {
    return convolution_patches(node, weight_shape, layout, input, limit, random);
  }
  Patches patches{.positions = input.size() / layout.columns / layout.groups};
  if (layout.groups > 1) return patches;  // A batch of matrices, which broadcasts.

  const bool by_column = node.attribute<int64_t>("transA", 0) != 0;
  const std::span<const float> values = input.values<float>();
  for (const size_t position : choose(patches.positions, limit, random)) {
    for (size_t column = 0; column < layout.columns; ++column) {
      patches.values.push_back(values[by_column ? column * patches.positions + position
                                                : position * layout.columns + column]);
    }
  }
  return patches;
}

}  // namespace onnxtune
