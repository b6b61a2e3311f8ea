#include "data/random_feed.h"

#include "base/random.h"

namespace onnxtune {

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
    std::vector<float> values(count);
    for (float& value : values) {
      value = is_floating(input.type)
                  ? static_cast<float>(2 * random.uniform() - 1)
                  : static_cast<float>(random.below(input.type == DataType::kUint8 ? 256 : 2));
    }
    feed.push_back(convert(Tensor(shape, std::move(values)), input.type));
  }
  return feed;
}

}  // namespace onnxtune
