#pragma once

#include <memory>

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// How far the caller's own score falls below the reference's. It scores the reference once for
/// each example, so it serves one reference only, and throws InputError unless that score is
/// finite.
std::shared_ptr<const Metric> own_score_metric(const OwnScore& own);

}  // namespace onnxtune::tasks
