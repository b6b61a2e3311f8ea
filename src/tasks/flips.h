#pragma once

#include "tasks/answers.h"

// How many answers will change in the held-out test, and how many may.

namespace onnxtune::tasks {

/// Flips among close calls go either way, so most of them cost no accuracy.
constexpr double kNetLossPerFlip = 0.15;

/// The share of answers that will change on new samples. Counting flips is too coarse: 2% of 240
/// samples is five events. This asks how far the close calls moved, and how common they are.
double expected_flip_rate(std::vector<Answer> answers);

/// The highest rate of flips that keeps `limit` on that many answers. Half a flip is added, so that
/// a budget of none still has room for a model that almost never flips.
double allowed_flip_rate(double limit, std::optional<double> confidence, size_t answers);

/// The rate that passes nine times in ten, unless the confidence leaves room already.
double safe_flip_rate(double limit, std::optional<double> confidence, size_t answers);

}  // namespace onnxtune::tasks
