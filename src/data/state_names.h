#pragma once

#include "base/value_info.h"

namespace onnxtune::data {

/// Such as next_state, hidden_out, recurrent_in, cache.0, hn or c_0.
bool is_named_as_state(const ValueInfo& value);

}  // namespace onnxtune::data
