#pragma once

#include "base/value_info.h"

namespace onnxtune::tasks {

/// Whether an output is meant to be fed back to an input, as a recurrent layer's state is. It goes
/// by their shapes and names.
bool is_state(const Signature& signature, size_t output);

}  // namespace onnxtune::tasks
