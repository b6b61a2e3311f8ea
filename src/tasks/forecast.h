#pragma once

#include "tasks/budget.h"

namespace onnxtune {

/// The share of answers that will change on new samples. Counting flips is too coarse: 2% of 240
/// samples is five events. This asks how far the close calls moved, and how common they are.
double expected_flip_rate(const Scores& scores);

/// How many of the narrowest of `answers` margins hold nearly all flips, within that budget.
size_t calls_at_risk(const Budget& budget, size_t answers);

/// Whether more samples would hardly move budget_use(): the noise is much the same on all of these.
bool is_settled(const Scores& scores, const Budget& budget);

/// The share of the budget that a model with these scores should use on `held_out` new samples:
/// 0 for a perfect model, 1 for one that passes nine times in ten, as far as flips go.
double budget_use(const Scores& scores, const Budget& budget, size_t held_out);

}  // namespace onnxtune
