#include "graph/sparse.h"

#include "base/tensor_proto.h"
#include "graph/proto.h"

namespace onnxtune::graph {

Tensor dense_floats(const std::string& encoded, size_t most) {
  onnx::SparseTensorProto proto;
  ensure(proto.ParseFromString(encoded), "fields that we encoded ourselves");
  const Shape shape(proto.dims().begin(), proto.dims().end());
  const size_t size = checked_byte_size(shape, 1).value_or(SIZE_MAX);
  if (size > most || proto.values().data_type() != onnx::TensorProto::FLOAT ||
      proto.indices().data_type() != onnx::TensorProto::INT64)
    return {};
  const Tensor values = parse_tensor_proto(proto.values().SerializeAsString()).tensor;
  const Tensor indices = parse_tensor_proto(proto.indices().SerializeAsString()).tensor;
  // An index is one number for the flat tensor, or one for each axis.
  const Shape sides = indices.rank() == 1 ? Shape{static_cast<int64_t>(size)} : shape;
  if (indices.size() != values.size() * sides.size()) return {};
  std::vector<float> dense(size);
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t place = 0;
    for (size_t axis = 0; axis < sides.size(); ++axis) {
      const int64_t index = indices.values<int64_t>()[i * sides.size() + axis];
      if (index < 0 || index >= sides[axis]) return {};
      place = place * sides[axis] + index;
    }
    dense[place] = values.values<float>()[i];
  }
  return {shape, std::move(dense)};
}

}  // namespace onnxtune::graph
