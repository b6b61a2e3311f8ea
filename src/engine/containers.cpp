#include "engine/containers.h"

namespace onnxtune::engine {
namespace {

Tensor end_to_end(std::span<const Tensor> elements) {
  std::string bytes;
  int64_t count = 0;
  for (const Tensor& element : elements) {
    bytes += element.bytes();
    count += static_cast<int64_t>(element.size());
  }
  return {elements.front().type(), {count}, Bytes::own(std::move(bytes))};
}

size_t shared_rows(std::span<const Tensor> elements) {
  const auto rows_of = [](const Tensor& element) {
    return element.rank() > 0 && element.dim(0) > 0 ? element.dim(0) : 1;
  };
  const size_t rows = rows_of(elements.front());
  const bool shared = std::ranges::all_of(
      elements, [&](const Tensor& element) { return rows_of(element) == rows; });
  return shared ? rows : 1;
}

}  // namespace

Tensor packed_sequence(std::span<const Tensor> elements) {
  if (elements.empty()) return {Shape{0, 1, 0}, std::vector<float>()};
  const DataType type = elements.front().type();
  size_t longest = 0;
  for (const Tensor& element : elements) {
    if (element.type() != type || !element.is_storable()) return {};
    longest = std::max(longest, element.bytes().size());
  }
  if (!is_floating(type)) return end_to_end(elements);

  const size_t rows = shared_rows(elements);
  const size_t stride = longest / rows;
  std::string bytes;
  bytes.reserve(elements.size() * longest);
  for (const Tensor& element : elements) {
    const size_t length = element.bytes().size() / rows;
    for (size_t row = 0; row < rows; ++row)
      bytes.append(element.bytes().substr(row * length, length)).append(stride - length, '\0');
  }
  Shape shape{std::ssize(elements), static_cast<int64_t>(rows),
              static_cast<int64_t>(stride / element_size(type))};
  return {type, std::move(shape), Bytes::own(std::move(bytes))};
}

Tensor packed_maps(std::span<const Tensor> values) {
  const Tensor packed = packed_sequence(values);
  const Shape& shape = packed.shape();
  return shape.size() == 3 ? packed.reshaped({shape[0], shape[1] * shape[2]}) : packed;
}

}  // namespace onnxtune::engine
