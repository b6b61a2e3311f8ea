#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "engine/engine.h"

namespace onnxtune::eval {

/// A model's time as a share of the float model's: the median over rounds, and the quartiles.
struct Latency {
  double ratio = 1;
  double low = 1;
  double high = 1;
  double float_seconds = 0;  ///< The float model's median, in the same rounds.
  size_t rounds = 1;
  bool modelled = false;  ///< The ratio is a cost model's, and there are no seconds.

  /// How far the median is likely to be off: a one-sided 95% bound, from the quartiles.
  double doubt() const { return (high - low) / 2 * std::min(1.0, 3.06 / std::sqrt(rounds)); }
  /// Whether the gain is beyond what timing noise gives.
  bool is_faster() const { return ratio < 0.97 && ratio + doubt() < 1; }
  /// The ratio, or 1 where it cannot be told from the float model's.
  double significant_ratio() const {
    return is_faster() || (ratio > 1.03 && ratio - doubt() > 1) ? ratio : 1;
  }
};

enum class Effort : std::uint8_t { kQuick, kCareful };

/// Alternates the two sessions, so that a machine that speeds up or slows down affects both alike.
/// It ends sooner on a quiet machine. Nothing else of ours may run meanwhile.
Latency measure_latency(const engine::Session& candidate, const engine::Session& reference,
                        const Tensors& feed, Effort effort);

}  // namespace onnxtune::eval
