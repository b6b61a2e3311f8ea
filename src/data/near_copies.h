#pragma once

#include <unordered_set>

#include "data/sketch.h"

// Frames of one video say little more than one of them does. Counted one by one, they make an
// interval too narrow; and spread over the splits, they let the search see the held-out samples.

namespace onnxtune::data {

/// For each sample, the group of each of its rows. Copies and near-copies share one.
using RowGroups = std::vector<std::vector<size_t>>;

/// The digests are in the order of their source, and empty for samples that cannot be used. If
/// fewer than the share `negligible` of the rows are near-copies, only exact copies are grouped.
/// docs/data.md says what counts as near.
RowGroups group_near_copies(std::span<const SampleDigest> digests, double negligible);

/// So few near-copies do not move an interval.
constexpr double kNegligibleCopies = 0.01;

/// Which rows of a sample are the first of their group. Adds their groups to `seen`.
std::vector<bool> first_of_groups(std::span<const size_t> groups, std::unordered_set<size_t>& seen);

}  // namespace onnxtune::data
