#pragma once

#include <vector>

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// The share of the values that changed, for each of Task::ids.
std::vector<double> changed_ids(const Observation& seen);

}  // namespace onnxtune::tasks
