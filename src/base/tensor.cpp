#include "base/tensor.h"

#include <cmath>
#include <cstring>
#include <utility>

namespace onnxtune::inline base {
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

/// Takes the first string off `bytes`, if a whole one is there.
std::optional<std::string_view> take_string(std::string_view& bytes) {
  uint32_t length = 0;
  if (bytes.size() < sizeof(length)) return std::nullopt;
  std::memcpy(&length, bytes.data(), sizeof(length));
  if (length > bytes.size() - sizeof(length)) return std::nullopt;
  const std::string_view string = bytes.substr(sizeof(length), length);
  bytes.remove_prefix(sizeof(length) + length);
  return string;
}

Tensor narrow_tensor(DataType type, const Shape& shape, std::span<const long double> values) {
  const size_t bits = element_bits(type);
  std::vector<uint8_t> bytes((values.size() * bits + 7) / 8);
  for (size_t i = 0; i < values.size(); ++i) {
    const unsigned code = narrow_code(type, static_cast<double>(values[i]));
    bytes[i * bits / 8] |= static_cast<uint8_t>(code << (i * bits % 8));
    if (bits > 8) bytes[2 * i + 1] = static_cast<uint8_t>(code >> 8U);
  }
  return {type, shape, Bytes::own({bytes.begin(), bytes.end()})};
}

}  // namespace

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

bool are_elements(std::string_view bytes, DataType type, const Shape& shape) {
  if (type != DataType::kString) {
    const std::optional<size_t> bits = checked_byte_size(shape, element_bits(type));
    return element_bits(type) > 0 && bits && *bits / 8 + (*bits % 8 > 0 ? 1 : 0) == bytes.size();
  }
  size_t count = 0;
  while (take_string(bytes)) ++count;
  return bytes.empty() && checked_byte_size(shape, 1) == count;
}

Tensor::Tensor(DataType type, Shape shape, Bytes bytes)
    : type_(type),
      shape_(std::move(shape)),
      size_(checked_byte_size(shape_, 1).value_or(0)),
      bytes_(std::move(bytes)) {
  ensure(are_elements(bytes_.view, type_, shape_), "as many bytes as the shape needs");
  const size_t width = std::max<size_t>(element_bits(type_) / 8, 1);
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
  if (type_ == DataType::kString) {
    const size_t width = size_ / dim(0);
    const std::vector<std::string> all = strings_of(*this);
    return string_tensor(std::move(shape), std::span(all).subspan(first * width, count * width));
  }
  return {type_, std::move(shape), bytes_.slice(first * row_bytes, count * row_bytes)};
}

Tensor string_tensor(Shape shape, std::span<const std::string> strings) {
  std::string bytes;
  for (const std::string& string : strings) {
    const auto length = static_cast<uint32_t>(string.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(string);
  }
  return {DataType::kString, std::move(shape), Bytes::own(std::move(bytes))};
}

std::vector<std::string> strings_of(const Tensor& tensor) {
  ensure(tensor.type() == DataType::kString, "a tensor of strings");
  std::vector<std::string> strings;
  std::string_view rest = tensor.bytes();
  while (const auto string = take_string(rest)) strings.emplace_back(*string);
  return strings;
}

std::vector<long double> numbers_of(const Tensor& tensor) {
  if (!is_narrow(tensor.type())) {
    return with_type(tensor.type(), [&]<typename T>(T) {
      const auto* first = reinterpret_cast<const T*>(tensor.bytes().data());
      return std::vector<long double>(first, first + tensor.size());
    });
  }
  const size_t bits = element_bits(tensor.type());
  std::vector<long double> values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) {
    unsigned code = 0;
    std::memcpy(&code, &tensor.bytes()[i * bits / 8], (bits + 7) / 8);
    values[i] = narrow_value(tensor.type(), (code >> (i * bits % 8)) % (1U << bits));
  }
  return values;
}

Tensor convert(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  const std::vector<long double> source = numbers_of(tensor);
  if (element_bits(type) > 0 && !has_fractions(type)) {
    const ValueRange range = value_range(type);
    for (const long double value : source) {
      if (value != std::trunc(value) || value < range.lowest || value > range.highest)
        throw input_error("{} does not fit in {}", static_cast<double>(value), to_string(type));
    }
  }
  if (is_narrow(type)) return narrow_tensor(type, tensor.shape(), source);
  return with_type(type, [&]<typename T>(T) {
    std::vector<T> target(source.size());
    for (size_t i = 0; i < source.size(); ++i) target[i] = static_cast<T>(source[i]);
    Tensor typed(tensor.shape(), std::move(target));
    if (typed.type() == type) return typed;
    return Tensor(type, typed.shape(), Bytes::own(std::string(typed.bytes())));
  });
}

bool all_finite(const Tensor& tensor) {
  const auto finite = [](auto value) { return std::isfinite(value); };
  if (tensor.type() == DataType::kFloat) return std::ranges::all_of(tensor.values<float>(), finite);
  return !is_floating(tensor.type()) || std::ranges::all_of(numbers_of(tensor), finite);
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

}  // namespace onnxtune::inline base
