#pragma once

#include <span>

#include "base/tensor.h"

namespace onnxtune::data {

/// A coarse spectrogram of a fixed size, by which near-copies are found. It hardly changes with
/// the volume, the codec, or silence at either end.
Tensor clip_outline(std::span<const float> clip, size_t rate);

}  // namespace onnxtune::data
