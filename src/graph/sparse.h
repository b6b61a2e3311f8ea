#pragma once

#include <string>

#include "base/tensor.h"

namespace onnxtune::graph {

/// The dense form of an encoded SparseTensorProto. Undefined unless that is of float32 with int64
/// indices, is well formed, and stands for at most `most` entries.
Tensor dense_floats(const std::string& encoded, size_t most);

}  // namespace onnxtune::graph
