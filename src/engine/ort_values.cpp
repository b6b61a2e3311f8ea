#include "engine/ort_values.h"

namespace onnxtune {
namespace {

Ort::Value ort_value(const Tensor& tensor) {
  const auto type = static_cast<ONNXTensorElementDataType>(tensor.type());
  if (tensor.type() == DataType::kString) {
    Ort::Value value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(),
                                                tensor.shape().data(), tensor.rank(), type);
    size_t index = 0;
    for (const std::string& element : strings_of(tensor))
      element.copy(value.GetResizedStringTensorElementBuffer(index++, element.size()),
                   element.size());
    return value;
  }
  static const Ort::MemoryInfo memory =
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, const_cast<char*>(tensor.bytes().data()),
                                  tensor.bytes().size(), tensor.shape().data(), tensor.rank(),
                                  type);
}

}  // namespace

std::vector<Ort::Value> borrow(const Tensors& tensors) {
  std::vector<Ort::Value> values;
  for (const Tensor& tensor : tensors) values.push_back(ort_value(tensor));
  return values;
}

Tensor adopt(Ort::Value value, const Tensors& feed) {
  if (!value.IsTensor() || !value.HasValue()) return {};
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto type = static_cast<DataType>(info.GetElementType());
  if (type == DataType::kString) {
    std::vector<std::string> strings;
    for (size_t i = 0; i < info.GetElementCount(); ++i)
      strings.push_back(value.GetStringTensorElement(i));
    return string_tensor(info.GetShape(), strings);
  }
  if (element_bits(type) == 0) return {};
  const std::string_view bytes(static_cast<const char*>(value.GetTensorRawData()),
                               (info.GetElementCount() * element_bits(type) + 7) / 8);
  return {type,
          info.GetShape(),
          {bytes, std::make_shared<std::pair<Ort::Value, Tensors>>(std::move(value), feed)}};
}

}  // namespace onnxtune
