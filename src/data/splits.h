#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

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

}  // namespace onnxtune
