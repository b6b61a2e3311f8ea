#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace onnxtune {

/// The classes with the highest scores, best first; the lower class first among equals.
std::vector<size_t> top_classes(std::span<const float> scores, size_t count);

/// scipy.stats.weightedtau with its defaults, for two lists of one length without repeats.
double weighted_tau(std::span<const size_t> first, std::span<const size_t> second);

/// SeQTO's measure, from 0 to 100. It correlates the top five class ids as numbers, so it depends
/// on how the classes happen to be numbered.
double dissimilarity(std::span<const float> reference, std::span<const float> actual);

}  // namespace onnxtune
