#include "base/own_arrays.h"

namespace onnxtune::inline base {
namespace {

template <typename T>
Array array_of(const Tensor& tensor) {
  const Tensor converted = convert(tensor, kTypeOf<T>);
  return {tensor.shape(), std::vector<T>(std::from_range, converted.values<T>())};
}

Array to_array(const Tensor& tensor) {
  switch (tensor.type()) {
    case DataType::kDouble: return array_of<double>(tensor);
    case DataType::kInt8: return array_of<int8_t>(tensor);
    case DataType::kUint8: return array_of<uint8_t>(tensor);
    case DataType::kUint64:  // The largest wrap around.
      return array_of<int64_t>({DataType::kInt64, tensor.shape(), {tensor.bytes()}});
    case DataType::kInt32: return array_of<int32_t>(tensor);
    default:
      return has_fractions(tensor.type()) ? array_of<float>(tensor) : array_of<int64_t>(tensor);
  }
}

}  // namespace

Tensor to_tensor(Array array) {
  if (const std::optional<ArrayView>& view = array.view) {
    const std::optional<DataType> type = data_type_named(view->type);
    if (!type || (type != DataType::kString && element_bits(*type) == 0))
      throw input_error("holds {}, which no model here takes", view->type);
    if (!are_elements(view->bytes, *type, array.shape))
      throw input_error("has {} for {} {}", counted(view->bytes.size(), "byte"), view->type,
                        to_string(array.shape));
    return {*type, array.shape, {view->bytes, view->owner}};
  }
  const auto from_values = [&](auto& values) {
    if (checked_byte_size(array.shape, 1) != values.size()) {
      throw input_error("has {} for the shape {}", counted(values.size(), "value"),
                        to_string(array.shape));
    }
    return Tensor(array.shape, std::move(values));
  };
  return std::visit(from_values, array.values);
}

Arrays to_arrays(std::span<const ValueInfo> names, const Tensors& tensors) {
  Arrays arrays;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    const bool is_text = tensor.type() == DataType::kString;
    if (!is_text && element_bits(tensor.type()) == 0) continue;
    Array& array = arrays[names[i].name] = is_text ? Array{tensor.shape()} : to_array(tensor);
    const auto shown =
        std::make_shared<const Tensor>(is_narrow(tensor.type()) ? to_tensor(array) : tensor);
    array.view = {to_string(shown->type()), shown->bytes(), shown};
  }
  return arrays;
}

}  // namespace onnxtune::inline base

namespace onnxtune {

DataSource in_memory(std::vector<Arrays> samples, std::vector<int64_t> labels) {
  const auto kept = std::make_shared<const std::vector<Arrays>>(std::move(samples));
  return {.size = kept->size(),
          .read = [kept](size_t index) { return kept->at(index); },
          .labels = std::move(labels)};
}

}  // namespace onnxtune
