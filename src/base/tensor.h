#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/data_type.h"
#include "base/error.h"

namespace onnxtune::inline base {

using Half = _Float16;

template <typename T>
consteval DataType type_of_element() {
  if (std::is_same_v<T, float>) return DataType::kFloat;
  if (std::is_same_v<T, uint8_t>) return DataType::kUint8;
  if (std::is_same_v<T, int8_t>) return DataType::kInt8;
  if (std::is_same_v<T, uint16_t>) return DataType::kUint16;
  if (std::is_same_v<T, int16_t>) return DataType::kInt16;
  if (std::is_same_v<T, int32_t>) return DataType::kInt32;
  if (std::is_same_v<T, int64_t>) return DataType::kInt64;
  if (std::is_same_v<T, Half>) return DataType::kHalf;
  if (std::is_same_v<T, double>) return DataType::kDouble;
  if (std::is_same_v<T, uint32_t>) return DataType::kUint32;
  return std::is_same_v<T, uint64_t> ? DataType::kUint64 : DataType::kUndefined;
}

template <typename T>
constexpr DataType kTypeOf = type_of_element<T>();

using Shape = std::vector<int64_t>;

/// "[1, 3, 224, 224]".
std::string to_string(const Shape& shape);
/// Nothing if a dimension is negative or the size overflows: safe on shapes that files claim.
std::optional<size_t> checked_byte_size(const Shape& shape, size_t element_bytes);

/// Read-only memory, and whatever keeps it alive: a buffer, a mapped file or an engine's result.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
  bool mapped = false;  ///< Part of a file, so that its pages can be dropped and read again.

  static Bytes own(std::string contents);
  Bytes slice(size_t offset, size_t size) const {
    return {view.substr(offset, size), owner, mapped};
  }
  /// Takes a mapped file's pages out of memory until they are next touched.
  void release_pages() const;
};

/// Whether these are exactly the bytes of a tensor of that type and shape.
bool are_elements(std::string_view bytes, DataType type, const Shape& shape);

/// An immutable, row-major array. Copies share their elements. Elements of less than a byte are
/// packed from the low bits up, and each string follows its length in four bytes.
class Tensor {
 public:
  /// Stands for a value that is not a tensor, such as a sequence or a map.
  Tensor() = default;
  /// Copies `bytes` only if they are misaligned for the type.
  Tensor(DataType type, Shape shape, Bytes bytes);

  template <typename T>
  Tensor(Shape shape, std::vector<T> elements)
      : Tensor(kTypeOf<T>, std::move(shape), hold(std::move(elements))) {}

  bool defined() const { return type_ != DataType::kUndefined; }
  /// Whether it holds numbers that have an element_size(), as strings and most narrow types do not.
  bool is_plain() const { return element_size(type_) > 0; }
  /// Whether samples, caches and journals hold it. Others come back from those undefined.
  bool is_storable() const { return is_plain() || type_ == DataType::kString; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  size_t dim(size_t axis) const { return static_cast<size_t>(shape_.at(axis)); }
  size_t size() const { return size_; }
  std::string_view bytes() const { return bytes_.view; }
  void release_pages() const { bytes_.release_pages(); }
  bool is_mapped() const { return bytes_.mapped; }

  template <typename T>
  std::span<const T> values() const {
    ensure(type_ == kTypeOf<T>, "a tensor of the type asked for");
    return {reinterpret_cast<const T*>(bytes_.view.data()), size()};
  }

  Tensor reshaped(Shape shape) const { return {type_, std::move(shape), bytes_}; }
  /// A copy that does not keep alive the file or the engine's memory that this one is part of.
  Tensor detached() const;
  /// `count` entries of the first axis, without a copy.
  Tensor rows(size_t first, size_t count) const;

 private:
  template <typename T>
  static Bytes hold(std::vector<T> elements) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(elements));
    return {{reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(T)}, owner};
  }

  DataType type_ = DataType::kUndefined;
  Shape shape_;
  size_t size_ = 0;
  Bytes bytes_;
};

template <typename T>
Tensor scalar(T value) {
  return {Shape{}, std::vector<T>{value}};
}

/// A tensor of rank 1.
template <typename T>
Tensor vector_tensor(std::vector<T> elements) {
  Shape shape{static_cast<int64_t>(elements.size())};
  return {std::move(shape), std::move(elements)};
}

Tensor string_tensor(Shape shape, std::span<const std::string> strings);
std::vector<std::string> strings_of(const Tensor& tensor);

/// Long double holds every value of every numeric type exactly.
std::vector<long double> numbers_of(const Tensor& tensor);

/// Throws InputError if `type` is an integer or bool type that cannot hold a value exactly.
Tensor convert(const Tensor& tensor, DataType type);
bool all_finite(const Tensor& tensor);
/// Joins tensors of one type and shape along their first axis.
Tensor concatenate(std::span<const Tensor> parts);

/// One tensor for each input, or each output, of a model, in the model's order.
using Tensors = std::vector<Tensor>;

}  // namespace onnxtune::inline base
