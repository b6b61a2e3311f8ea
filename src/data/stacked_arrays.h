#pragma once

#include "data/source.h"

namespace onnxtune {

/// One .npy or .npz whose first axis counts samples.
Listing stacked_arrays(const SourceRequest& request, Warnings& warnings);

}  // namespace onnxtune
