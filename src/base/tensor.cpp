#include "base/tensor.h"

#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace onnxtune {
namespace {

/// Calls `work` with a value of the type's C++ counterpart. Bool is handled as a byte.
template <typename Work>
auto with_type(DataType type, const Work& work) {
  switch (type) {
    case DataType::kFloat: return work(float{});
    case DataType::kBool:
    case DataType::kUint8: return work(uint8_t{});
    case DataType::kInt8: return work(int8_t{});
    case DataType::kUint16: return work(uint16_t{});
    case DataType::kInt16: return work(int16_t{});
    case DataType::kInt32: return work(int32_t{});
    case DataType::kInt64: return work(int64_t{});
    case DataType::kHalf: return work(Half{});
    case DataType::kDouble: return work(double{});
    case DataType::kUint32: return work(uint32_t{});
    case DataType::kUint64: return work(uint64_t{});
    default: throw input_error("values of type {} are not supported", to_string(type));
  }
}

/// Long double holds every value of every type here exactly.
std::vector<long double> widen(const Tensor& tensor) {
  return with_type(tensor.type(), [&]<typename T>(T) {
    const auto* first = reinterpret_cast<const T*>(tensor.bytes().data());
    return std::vector<long double>(first, first + tensor.size());
  });
}

}  // namespace

std::string to_string(DataType type) {
  constexpr std::array kNames{"undefined", "float32", "uint8",  "int8",   "uint16",
                              "int16",     "int32",   "int64",  "string", "bool",
                              "float16",   "float64", "uint32", "uint64"};
  const size_t number = std::to_underlying(type);
  return number < kNames.size() ? kNames[number] : text("ONNX type {}", number);
}

size_t element_size(DataType type) {
  if (type == DataType::kUndefined || type == DataType::kString || type > DataType::kUint64) {
    return 0;
  }
  return with_type(type, [](auto value) { return sizeof(value); });
}

bool is_floating(DataType type) {
  return type == DataType::kFloat || type == DataType::kHalf || type == DataType::kDouble;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> parts;
  for (const int64_t size : shape) parts.push_back(std::to_string(size));
  return text("[{}]", join(parts));
}

std::optional<size_t> checked_byte_size(const Shape& shape, size_t element_bytes) {
  size_t bytes = element_bytes;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return bytes;
}

Bytes Bytes::own(std::string contents) {
  auto owner = std::make_shared<const std::string>(std::move(contents));
  return {*owner, owner};
}

Tensor::Tensor(DataType type, Shape shape, Bytes bytes)
    : type_(type), shape_(std::move(shape)), bytes_(std::move(bytes)) {
  const size_t width = element_size(type_);
  ensure(width > 0 && checked_byte_size(shape_, width) == bytes_.view.size(),
         "as many bytes as the shape needs");
  if (reinterpret_cast<uintptr_t>(bytes_.view.data()) % width != 0) {
    bytes_ = Bytes::own(std::string(bytes_.view));
  }
}

Tensor Tensor::detached() const {
  return defined() ? Tensor(type_, shape_, Bytes::own(std::string(bytes()))) : Tensor();
}

Tensor Tensor::rows(size_t first, size_t count) const {
  ensure(rank() > 0 && dim(0) > 0 && first + count <= dim(0), "rows inside the tensor");
  const size_t row_bytes = bytes_.view.size() / dim(0);
  Shape shape = shape_;
  shape[0] = static_cast<int64_t>(count);
  return {type_, std::move(shape), bytes_.slice(first * row_bytes, count * row_bytes)};
}

Tensor convert(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  const std::vector<long double> source = widen(tensor);
  return with_type(type, [&]<typename T>(T) {
    std::vector<T> target(source.size());
    for (size_t i = 0; i < source.size(); ++i) {
      const long double value = source[i];
      if constexpr (std::is_integral_v<T>) {
        const long double highest = type == DataType::kBool ? 1 : std::numeric_limits<T>::max();
        if (value != std::trunc(value) || value < std::numeric_limits<T>::min() ||
            value > highest) {
          throw input_error("{} does not fit in {}", static_cast<double>(value), to_string(type));
        }
      }
      target[i] = static_cast<T>(value);
    }
    Tensor typed(tensor.shape(), std::move(target));
    if (typed.type() == type) return typed;
    return Tensor(type, typed.shape(), Bytes::own(std::string(typed.bytes())));
  });
}

bool all_finite(const Tensor& tensor) {
  const auto finite = [](auto value) { return std::isfinite(value); };
  if (tensor.type() == DataType::kFloat) return std::ranges::all_of(tensor.values<float>(), finite);
  return !is_floating(tensor.type()) || std::ranges::all_of(widen(tensor), finite);
}

Tensor concatenate(std::span<const Tensor> parts) {
  const Tensor& first = parts.front();
  if (parts.size() == 1) return first;
  std::string bytes;
  for (const Tensor& part : parts) {
    ensure(part.type() == first.type() && part.shape() == first.shape(), "parts that are alike");
    bytes += part.bytes();
  }
  Shape shape = first.shape();
  shape.at(0) *= static_cast<int64_t>(parts.size());
  return {first.type(), std::move(shape), Bytes::own(std::move(bytes))};
}

}  // namespace onnxtune
