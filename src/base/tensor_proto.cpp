#include "base/tensor_proto.h"

#include <onnx/onnx_pb.h>

#include <climits>
#include <utility>

namespace onnxtune::inline base {
namespace {

/// The typed fields hold narrow values in wider slots; on little-endian the low bytes come first.
template <typename Field>
Bytes pack(const Field& field, size_t width) {
  std::string bytes;
  bytes.reserve(field.size() * width);
  for (const auto value : field) bytes.append(reinterpret_cast<const char*>(&value), width);
  return Bytes::own(std::move(bytes));
}

}  // namespace

Bytes take_elements(onnx::TensorProto& proto, DataType type) {
  if (type == DataType::kString) {
    const std::vector<std::string> strings(proto.string_data().begin(), proto.string_data().end());
    return Bytes::own(std::string(string_tensor({std::ssize(strings)}, strings).bytes()));
  }
  if (proto.has_raw_data()) return Bytes::own(std::move(*proto.mutable_raw_data()));
  const size_t width = (element_bits(type) + 7) / 8;
  switch (type) {
    case DataType::kFloat: return pack(proto.float_data(), width);
    case DataType::kDouble: return pack(proto.double_data(), width);
    case DataType::kInt64: return pack(proto.int64_data(), width);
    case DataType::kUint32:
    case DataType::kUint64: return pack(proto.uint64_data(), width);
    default: return pack(proto.int32_data(), width);
  }
}

void write_header(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(std::to_underlying(tensor.type()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
}

NamedTensor parse_tensor_proto(std::string_view encoded) {
  onnx::TensorProto proto;
  if (encoded.size() > INT_MAX || !proto.ParseFromString(encoded) || proto.data_type() <= 0 ||
      proto.data_type() > UINT8_MAX) {
    throw input_error("is damaged, cut short or not an ONNX tensor");
  }
  const auto type = static_cast<DataType>(proto.data_type());
  if (type != DataType::kString && element_bits(type) == 0)
    throw input_error("values of type {} are not supported", to_string(type));
  if (proto.data_location() == onnx::TensorProto::EXTERNAL)
    throw input_error("keeps its values in another file; save them in it");
  Shape shape(proto.dims().begin(), proto.dims().end());
  Bytes bytes = take_elements(proto, type);
  if (!are_elements(bytes.view, type, shape)) {
    throw input_error("is damaged or cut short: its values do not make {} {}", to_string(type),
                      to_string(shape));
  }
  return {proto.name(), Tensor(type, std::move(shape), std::move(bytes))};
}

std::string to_tensor_proto(const std::string& name, const Tensor& tensor) {
  onnx::TensorProto proto;
  proto.set_name(name);
  write_header(tensor, proto);
  if (tensor.type() == DataType::kString) {
    for (std::string& string : strings_of(tensor)) proto.add_string_data(std::move(string));
  } else {
    proto.set_raw_data(tensor.bytes());
  }
  if (proto.ByteSizeLong() > INT_MAX)
    throw input_error("'{}' takes over 2 GB, which no .pb file can hold", name);
  return proto.SerializeAsString();
}

}  // namespace onnxtune::inline base
