#pragma once

#include "formats/lower.h"

namespace onnxtune::formats {

/// Writes the Q/DQ regions of a plan, and the corrected biases of all its layers.
void lower_regions(Lowering& work);

}  // namespace onnxtune::formats
