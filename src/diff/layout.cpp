#include "diff/layout.h"

#include <cstring>

namespace onnxtune::diffing {
namespace {

/// Nothing unless only axes of size 1 set the two apart. An unknown size counts as 1.
std::optional<Shape> with_unit_axes(const Shape& shape, const std::vector<Dim>& dims) {
  Shape rest = shape;
  std::erase(rest, 1);
  Shape result;
  size_t used = 0;
  for (const Dim& dim : dims) {
    const bool takes =
        used < rest.size() && dim.allows(rest[used]) && (dim.fixed() || !result.empty());
    result.push_back(takes ? rest[used++] : 1);
    if (!dim.allows(result.back())) return std::nullopt;
  }
  return used == rest.size() ? std::optional(result) : std::nullopt;
}

Shape moved(Shape shape, Relayout how) {
  if (shape.size() < 3) return shape;
  std::rotate(shape.begin() + 1,
              how == Relayout::kChannelsLast ? shape.begin() + 2 : shape.end() - 1, shape.end());
  return shape;
}

}  // namespace

std::optional<Relayout> find_relayout(const Shape& shape, const std::vector<Dim>& dims) {
  const ValueInfo target{.dims = dims};
  if (target.allows(shape)) return Relayout::kNone;
  for (const Relayout how : {Relayout::kChannelsLast, Relayout::kChannelsFirst}) {
    if (target.allows(moved(shape, how))) return how;
  }
  return with_unit_axes(shape, dims) ? std::optional(Relayout::kUnitAxes) : std::nullopt;
}

Tensor fit_to(const Tensor& tensor, const std::vector<Dim>& dims) {
  const Relayout how = find_relayout(tensor.shape(), dims).value_or(Relayout::kNone);
  if (how == Relayout::kNone || !tensor.is_plain() || tensor.size() == 0) return tensor;
  if (how == Relayout::kUnitAxes)
    return tensor.reshaped(with_unit_axes(tensor.shape(), dims).value_or(tensor.shape()));
  const size_t each = tensor.size() / tensor.dim(0);
  const size_t rows =
      how == Relayout::kChannelsLast ? tensor.dim(1) : each / tensor.dim(tensor.rank() - 1);
  return transposed(tensor, tensor.dim(0), rows, moved(tensor.shape(), how));
}

Tensor fit_to(const Tensor& tensor, const Shape& shape) {
  return tensor.shape() == shape ? tensor : fit_to(tensor, fixed_dims(shape));
}

bool can_fit(const Shape& shape, const Shape& target) {
  if (shape == target) return true;
  return checked_byte_size(shape, 1) == checked_byte_size(target, 1) &&
         find_relayout(shape, fixed_dims(target));
}

Tensor transposed(const Tensor& tensor, size_t blocks, size_t rows, Shape result) {
  const size_t width = element_size(tensor.type());
  const size_t columns = tensor.size() / blocks / rows;
  const char* from = tensor.bytes().data();
  std::string bytes(tensor.bytes().size(), '\0');
  for (size_t start = 0; start < tensor.size(); start += rows * columns) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column, from += width)
        std::memcpy(&bytes[(start + column * rows + row) * width], from, width);
    }
  }
  return {tensor.type(), std::move(result), Bytes::own(std::move(bytes))};
}

}  // namespace onnxtune::diffing
