#pragma once

#include <string>
#include <string_view>

#include "base/tensor.h"

// ONNX's TensorProto, as in models and in input_N.pb. Errors do not name the file.

namespace onnx {
class TensorProto;
}

namespace onnxtune::inline base {

/// The elements as a Tensor holds them, from whichever field has them. It may empty `proto`.
Bytes take_elements(onnx::TensorProto& proto, DataType type);

/// Sets the type and the shape.
void write_header(const Tensor& tensor, onnx::TensorProto& proto);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Throws InputError.
NamedTensor parse_tensor_proto(std::string_view encoded);
std::string to_tensor_proto(const std::string& name, const Tensor& tensor);

}  // namespace onnxtune::inline base
