#pragma once

#include <span>

#include "base/value_info.h"
#include "onnxtune/samples.h"

// Between tensors and the arrays of the public API.

namespace onnxtune::inline base {

/// Throws InputError if the values do not fill the shape.
Tensor to_tensor(Array array);

/// Leaves out text, and what is no tensor.
Arrays to_arrays(std::span<const ValueInfo> names, const Tensors& tensors);

}  // namespace onnxtune::inline base
