#pragma once

#include "tune/points.h"
#include "tune/speed_front.h"

namespace onnxtune::tuning {

/// The share of the float model's time that `fastest` would save if its weights could take all 8
/// bits, by the search's own forecasts. Nothing if they can already, or it is within timing noise.
/// `growth` is that of the budget's use with the error.
std::optional<double> vnni_gain(const formats::Prepared& model, const Sensitivity& sensitivity,
                                const SpeedFronts& fronts, std::span<const Point> points,
                                double growth);

}  // namespace onnxtune::tuning
