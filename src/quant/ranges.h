#pragma once

#include "onnxtune/options.h"
#include "quant/histogram.h"
#include "quant/quant_params.h"

namespace onnxtune {

/// An activation's grid, by one of the methods in docs/formats.md. Samples to come can go further
/// than any so far, but never past `bounds`.
QuantParams choose_params(const Histogram& histogram, Calibration method, const Bounds& bounds = {},
                          bool symmetric = false);

}  // namespace onnxtune
