#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace onnxtune::stats {

/// The classes with the highest scores, best first; the lower class first among equals.
std::vector<size_t> top_classes(std::span<const float> scores, size_t count);

/// Kendall's tau-b of two rows of one length, in O(n log n). If a row is constant or holds NaN,
/// it is 1 for rows that are the same and 0 for others.
double kendall_tau(std::span<const float> first, std::span<const float> second);

/// The share of the classes in either list that are in both.
double jaccard(std::span<const size_t> first, std::span<const size_t> second);

/// Rank-biased overlap of two lists of one length, extrapolated past their end (Webber, Moffat and
/// Zobel, 2010). Each rank weighs `persistence` times the one before.
double rank_biased_overlap(std::span<const size_t> first, std::span<const size_t> second,
                           double persistence);

/// SeQTO's measure, from 0 to 100. It correlates the top five class ids as numbers, so it depends
/// on how the classes happen to be numbered.
double dissimilarity(std::span<const float> reference, std::span<const float> actual);

}  // namespace onnxtune::stats
