#include "data/random_feed.h"

#include <cmath>

#include "base/option_id.h"
#include "base/random.h"

namespace onnxtune::data {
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

constexpr size_t kMaxDrawn = size_t{1} << 28U;
/// Values are drawn as doubles, which hold whole numbers up to here.
constexpr long double kLargestWhole = 0x1p53;

ValueRange possible_range(DataType type) {
  if (has_fractions(type)) return value_range(type);
  const bool indirect = type == DataType::kBool || type == DataType::kString;
  const ValueRange range = value_range(indirect ? DataType::kInt64 : type);
  return {std::max(range.lowest, -kLargestWhole), std::min(range.highest, kLargestWhole)};
}

ValueRange default_range(DataType type) {
  if (type == DataType::kBool) return {-10, 9};
  if (type == DataType::kString) return {0, 64};
  const long double limit = has_fractions(type) ? 0.1 : 10;
  const ValueRange possible = possible_range(type);
  return {std::max(possible.lowest, -limit), std::min(possible.highest, limit)};
}

void check_bounds(const std::map<std::string, double>& bounds, OptionId option) {
  for (const auto& [name, bound] : bounds) {
    const std::optional<DataType> type = data_type_named(name);
    if (!type) throw input_error("{}: '{}' is not a type such as float32 or int64", option, name);
    const ValueRange possible = possible_range(*type);
    const bool inside = bound >= possible.lowest && bound <= possible.highest;
    if (!inside || (!has_fractions(*type) && bound != std::trunc(bound)))
      throw input_error("{}: {} cannot be a bound of {}", option, bound, name);
  }
}

ValueRange range_for(DataType type, const TypeBounds& bounds) {
  const std::string name = to_string(type);
  ValueRange range = default_range(type);
  if (bounds.lower.contains(name)) range.lowest = bounds.lower.at(name);
  if (bounds.upper.contains(name)) range.highest = bounds.upper.at(name);
  if (range.lowest <= range.highest) return range;
  throw input_error("{} would run from {} down to {}; set both @lower-bound and @upper-bound", name,
                    static_cast<double>(range.lowest), static_cast<double>(range.highest));
}

void require_known_sizes(std::span<const ValueInfo> inputs) {
  std::vector<std::string> open;
  std::vector<std::string> examples;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<Dim> dims = inputs[i].dims.value_or(std::vector<Dim>(2));
    if (std::ranges::all_of(dims, &Dim::fixed)) continue;
    std::vector<std::string> sizes;
    for (const Dim& dim : dims) sizes.push_back(std::to_string(dim.fixed() ? dim.size : 1));
    open.push_back(text("input '{}' is {}", inputs[i].name, describe(inputs[i])));
    examples.push_back(text("{}:{}", i, join(sizes, "x")));
  }
  if (open.empty()) return;
  throw input_error(
      "{}; set the unknown sizes as in @shape-info {}, or give @compile-only to run nothing",
      join_some(open), join(examples, ","));
}

Shape known_shape(const ValueInfo& input) {
  Shape shape = input.sizes();
  if (checked_byte_size(shape, 1).value_or(SIZE_MAX) > kMaxDrawn)
    throw input_error("input '{}' is {}, which is too large to make up", input.name,
                      describe(input));
  return shape;
}

Tensor draw(DataType type, const Shape& shape, const ValueRange& range, Random& random) {
  std::vector<double> values(checked_byte_size(shape, 1).value_or(0));
  const bool whole = !has_fractions(type);
  const long double width = range.highest - range.lowest + (whole ? 1 : 0);
  for (double& value : values) {
    const long double offset = width * random.uniform();
    value = static_cast<double>(range.lowest + (whole ? std::floor(offset) : offset));
    if (type == DataType::kBool) value = value >= 0 ? 1 : 0;
  }
  if (type != DataType::kString) return convert(Tensor(shape, std::move(values)), type);
  std::vector<std::string> strings;
  for (const double value : values) strings.push_back(std::to_string(std::llround(value)));
  return string_tensor(shape, strings);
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

Tensors bounded_feed(std::span<const ValueInfo> inputs, const TypeBounds& bounds, uint64_t seed) {
  check_bounds(bounds.lower, OptionId("lower-bound"));
  check_bounds(bounds.upper, OptionId("upper-bound"));
  require_known_sizes(inputs);
  Random random(seed);
  Tensors feed;
  for (const ValueInfo& input : inputs)
    feed.push_back(draw(input.type, known_shape(input), range_for(input.type, bounds), random));
  return feed;
}

}  // namespace onnxtune::data
