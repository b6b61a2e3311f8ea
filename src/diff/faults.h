#pragma once

#include "diff/definitions.h"
#include "diff/layer_errors.h"

namespace onnxtune::diffing {

/// A layer's own error, on the sample where it is largest.
struct OwnError {
  double noise = 0;   ///< Over the layer's mean signal.
  double pooled = 0;  ///< Over all samples.
  double largest = 0;
  size_t sample = 0;
};

OwnError worst_own_error(std::span<const LayerError> errors, std::span<const size_t> samples);

/// Whether the same layer may differ this much between two engines that are both right.
bool is_within_precision(const Definition& definition, double noise, double largest);

/// The links whose own error rounding does not explain, with the one to blame first.
/// `min_sqnr` replaces the rules, which docs/comparing.md gives.
std::vector<size_t> find_faults(std::span<const Link> links,
                                std::span<const Definition> definitions,
                                std::span<const OwnError> errors, std::optional<double> min_sqnr);

}  // namespace onnxtune::diffing
