#pragma once

#include "tune/front.h"
#include "tune/sensitivity.h"

namespace onnxtune::tuning {

/// Whether the search is between activations of 8 and of 16 bits.
bool chooses_widths(const formats::Prepared& model);

/// The plans with the least modelled cost for their error. From all in 8 bits, it widens whatever
/// removes the most error for its cost, until all is in 16. Only then do layers stay in float.
Front width_front(const formats::Prepared& model, const Sensitivity& sensitivity,
                  exec::Executor& executor);

}  // namespace onnxtune::tuning
