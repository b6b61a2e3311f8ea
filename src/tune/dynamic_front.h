#pragma once

#include "eval/timer.h"
#include "tune/front.h"
#include "tune/sensitivity.h"

namespace onnxtune {

/// Plans in a dynamic integer format, with the least time for their error. These layers share no
/// tensors, so both add up by layer, and a knapsack is exact.
Front dynamic_front(const Prepared& model, const Timer& timer, Executor& executor, Format format,
                    const Sensitivity& sensitivity);

}  // namespace onnxtune
