#pragma once

#include <vector>

#include "quant/error_model.h"
#include "quant/network.h"

// SmoothQuant: loud input channels are turned down and their weights turned up, so that one scale
// for the whole input no longer drowns the quiet ones.

namespace onnxtune::quant {

/// What to multiply each channel of an input by, for all the layers that read it. Empty unless the
/// statistics promise at least 3 dB less of an error that matters, since the multiplication takes
/// time. For layers of one group.
std::vector<float> smoothing_factors(std::span<const Layer* const> readers, const Hessian& hessian,
                                     const ErrorModel& model);

/// `factors` go by group, then column.
Tensor smoothed_weight(const Tensor& weight, const graph::WeightLayout& layout,
                       std::span<const float> factors);
ErrorModel smoothed_model(ErrorModel model, std::span<const float> factors);

}  // namespace onnxtune::quant
