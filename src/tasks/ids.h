#pragma once

#include <vector>

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// The share of the values that changed, for each of Task::ids.
std::vector<double> changed_ids(const Observation& seen);

/// Ones, and zeros where the second side differs, so that the size of an id means nothing.
std::pair<Tensor, Tensor> as_matches(const Tensor& reference, const Tensor& actual);

}  // namespace onnxtune::tasks
