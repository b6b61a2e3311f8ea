#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "data/near_copies.h"

namespace onnxtune {

/// Sample numbers in a data set, in a random order, so that any prefix is a fair subset.
using Samples = std::vector<size_t>;

struct Splits {
  Samples calibration;
  Samples search;
  Samples held_out;
};

/// Shares out `given.search`, which holds the samples that have no role yet. A calibration or
/// held-out split that is given is kept, and takes none of them. With fewer samples than there
/// are splits to fill, the held-out split stays empty, and then the search split.
Splits split(Splits given, uint64_t seed);

struct DistinctSplits {
  Splits splits;
  /// Of the search and held-out samples that have rows which do not count: those that do.
  std::map<size_t, std::vector<bool>> counted_rows;
  Samples near_copies;  ///< In no split, or only there to calibrate.
  size_t uncounted_rows = 0;
};

/// The same, such that each group counts once, and in one split. Only calibration may get several
/// rows of a group, since no interval rests on it.
DistinctSplits split_groups(Splits given, const RowGroups& groups, uint64_t seed);

}  // namespace onnxtune
