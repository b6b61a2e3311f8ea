#pragma once

#include <cstdint>

#include "engine/engine.h"

namespace onnxtune {

/// A model's time as a share of the float model's: the median over rounds, and the quartiles.
struct Latency {
  double ratio = 1;
  double low = 1;
  double high = 1;
  double float_seconds = 0;  ///< The float model's median, in the same rounds.

  /// Whether the gain is beyond what timing noise gives.
  bool is_faster() const { return ratio < 0.97 && high < 1; }
  /// The ratio, or 1 where it cannot be told from the float model's.
  double significant_ratio() const { return is_faster() || (ratio > 1.03 && low > 1) ? ratio : 1; }
};

enum class Effort : std::uint8_t { kQuick, kCareful };

/// Alternates the two sessions, so that a machine that speeds up or slows down affects both alike.
/// Nothing else of ours may run meanwhile.
Latency measure_latency(const Session& candidate, const Session& reference, const Tensors& feed,
                        Effort effort);

}  // namespace onnxtune
