#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "data/near_copies.h"

namespace onnxtune::data {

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

/// The fewest samples of which split() holds out that many.
size_t samples_for_held_out(size_t held_out);

/// Takes out of `samples` those of the groups that are far larger than the rest.
Samples take_recurring(Samples& samples, const RowGroups& groups);

struct GroupedSplits {
  Splits splits;
  /// For each search and held-out sample that has near-copies before it: which rows are new.
  std::map<size_t, std::vector<bool>> new_rows;
  Samples near_copies;  ///< The samples that have no new row, in whichever split.
};

/// The same, with each group of near-copies in one split. A group that is far larger than the rest
/// is a state that keeps coming back, such as a blank frame. No split may lack that, so it is
/// spread over all, and none of it is new in the held-out one.
GroupedSplits split_groups(Splits given, const RowGroups& groups, uint64_t seed);

}  // namespace onnxtune::data
