#pragma once

#include "tasks/task.h"

// Metrics that grow with the square of a small error, as random directions. See
// Metric::directions().

namespace onnxtune::tasks {

/// For the KL divergence of a classifier.
std::vector<Tensors> divergence_directions(const Task& task, std::span<const Tensors> references);
/// For noise over signal, with its guard on weak channels.
std::vector<Tensors> noise_directions(const Task& task, std::span<const Tensors> references);

}  // namespace onnxtune::tasks
