#pragma once

#include "formats/lower.h"

namespace onnxtune::formats {

/// Gives the layers in block formats their codes, and their readers the kernels that take those:
/// MatMulNBits for products, and GatherBlockQuantized for lookups.
void lower_blocks(Lowering& work);

}  // namespace onnxtune::formats
