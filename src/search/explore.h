#pragma once

#include "search/front.h"
#include "search/sensitivity.h"

namespace onnxtune {

struct Goal {
  Budget budget;
  std::vector<Pick> picks;
  size_t float_bytes = 0;  ///< Of the user's model.
  bool external_data = false;

  bool needs_speed() const { return picks != std::vector{Pick::kSmallest}; }
  bool needs_size() const { return picks != std::vector{Pick::kFastest}; }
};

/// Proposes plans for what the picks need, and measures a few of them on the search split.
/// The first point is the float model.
std::vector<Point> explore(const Workbench& bench, const Sensitivity& sensitivity,
                           const Goal& goal);

}  // namespace onnxtune
