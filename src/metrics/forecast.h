#pragma once

#include "metrics/budget.h"

namespace onnxtune {

/// The share of answers that will change on new samples. Counting flips is too coarse: 2% of 240
/// samples is five events. This asks how far the close calls moved, and how common they are.
double expected_flip_rate(const Scores& scores);

/// The share of the budget that a model with these scores should use on `held_out` new samples:
/// 0 for a perfect model, 1 for one that passes about half of the time.
double budget_use(const Scores& scores, const Budget& budget, size_t held_out);

}  // namespace onnxtune
