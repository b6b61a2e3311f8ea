#pragma once

#include <onnxruntime_cxx_api.h>

#include "base/tensor.h"

// Between our tensors and ONNX Runtime's. Numbers are not copied. These throw Ort::Exception.

namespace onnxtune {

/// The values borrow the tensors' memory, which the runtime only reads.
std::vector<Ort::Value> borrow(const Tensors& tensors);

/// Undefined for a value that is no tensor. `feed` is kept alive too, because an output may be one
/// of the inputs.
Tensor adopt(Ort::Value value, const Tensors& feed);

}  // namespace onnxtune
