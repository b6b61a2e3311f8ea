#pragma once

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// How far the scores and the edges of the reference's objects moved, and the weight of those. It
/// is smooth, and background adds nothing to it.
Share box_error(const Observation& seen);

}  // namespace onnxtune::tasks
