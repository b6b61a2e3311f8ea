#include "data/random_feed.h"

#include <cmath>

#include "base/random.h"

namespace onnxtune {
namespace {

/// Discs of one colour each, laid over one another: the "dead leaves" model of natural images.
Tensor dead_leaves(const Tensor& noise, bool channels_first, Random& random) {
  const size_t channels = noise.dim(channels_first ? 1 : 3);
  const size_t height = noise.dim(channels_first ? 2 : 1);
  const size_t width = noise.dim(channels_first ? 3 : 2);
  const auto side = static_cast<double>(std::max(height, width));
  std::vector<float> values(noise.size());
  constexpr int kDiscs = 400;
  for (size_t start = 0; start < values.size(); start += channels * height * width) {
    for (int disc = 1; disc <= kDiscs; ++disc) {
      const double radius = side * std::pow(disc, -0.65);
      const double row = random.uniform() * static_cast<double>(height);
      const double column = random.uniform() * static_cast<double>(width);
      const double grey = 1.4 * random.uniform() - 0.7;
      const auto from = [&](double centre) {
        return static_cast<size_t>(std::max(centre - radius, 0.0));
      };
      for (size_t channel = 0; channel < channels; ++channel) {
        const auto level = static_cast<float>(grey + 0.5 * random.uniform() - 0.25);
        for (size_t y = from(row); y < height && static_cast<double>(y) < row + radius; ++y) {
          const double rise = static_cast<double>(y) - row;
          const double reach = std::sqrt(std::max(radius * radius - rise * rise, 0.0));
          for (auto x = static_cast<size_t>(std::max(column - reach, 0.0));
               x < width && static_cast<double>(x) < column + reach; ++x) {
            values[start + (channels_first ? (channel * height + y) * width + x
                                           : (y * width + x) * channels + channel)] = level;
          }
        }
      }
    }
  }
  const Tensor grain = convert(noise, DataType::kFloat);
  for (size_t i = 0; i < values.size(); ++i) values[i] += 0.05F * grain.values<float>()[i];
  return convert(Tensor(noise.shape(), std::move(values)), noise.type());
}

}  // namespace

Tensors random_feed(std::span<const ValueInfo> inputs, uint64_t seed, int64_t unknown_size) {
  constexpr size_t kMaxValues = size_t{1} << 27U;
  Random random(seed);
  Tensors feed;
  for (const ValueInfo& input : inputs) {
    Shape shape;
    for (const Dim& dim : input.dims.value_or(std::vector<Dim>{})) {
      const int64_t guess = shape.empty() ? 1 : unknown_size;
      shape.push_back(dim.fixed() ? dim.size : guess);
    }
    const size_t count = checked_byte_size(shape, 1).value_or(SIZE_MAX);
    if (!input.dims || element_size(input.type) == 0 || count > kMaxValues) {
      throw input_error("cannot make up values for input '{}', which is {}", input.name,
                        describe(input));
    }
    const bool is_signal = input.type == DataType::kUint8 || input.quantization;
    const float least = is_signal && input.type == DataType::kInt8 ? -128 : 0;
    std::vector<float> values(count);
    for (float& value : values) {
      value = is_floating(input.type)
                  ? static_cast<float>(2 * random.uniform() - 1)
                  : least + static_cast<float>(random.below(is_signal ? 256 : 2));
    }
    feed.push_back(convert(Tensor(shape, std::move(values)), input.type));
  }
  return feed;
}

Tensors lifelike_feed(std::span<const ValueInfo> inputs, uint64_t seed) {
  Random random(~seed);
  Tensors feed = random_feed(inputs, Random(seed).next(), kMadeUpSize);
  for (Tensor& input : feed) {
    if (!is_floating(input.type()) || input.rank() != 4 || input.size() == 0) continue;
    const bool channels_first = input.dim(1) <= 4;
    if (channels_first != (input.dim(3) <= 4)) input = dead_leaves(input, channels_first, random);
  }
  return feed;
}

}  // namespace onnxtune
