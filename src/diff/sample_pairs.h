#pragma once

#include "diff/localise.h"

namespace onnxtune::diffing {

/// A sample that disagrees and one that does not, by their places in Localisation::samples.
struct SamplePair {
  size_t disagreeing = 0;
  size_t agreeing = 0;
  /// The ten at most where the two samples' mean differences lie furthest apart, in that order.
  std::vector<size_t> layers;
};

/// Each of the five worst watched samples that disagree, the worst first, with each of an even
/// spread of five that do not. A layer where the two are equal, or not finite, is left out.
std::vector<SamplePair> pair_samples(const Localisation& found,
                                     std::span<const SampleAgreement> samples);

}  // namespace onnxtune::diffing
