#pragma once

#include <cmath>

#include "base/text.h"
#include "formats/search_space.h"
#include "tasks/criteria.h"

namespace onnxtune::tuning {

/// What a search is to find.
struct Goal {
  tasks::Criteria criteria;
  std::vector<Pick> picks;
  size_t float_bytes = 0;  ///< Of the user's model.
  bool external_data = false;
  Strategy strategy = Strategy::kGuided;
  std::vector<Format> formats;  ///< Those that the user named; empty for the defaults.
  std::optional<size_t> max_bytes;
  std::optional<Limit> max_latency;
  bool limits_accuracy = true;  ///< Otherwise the criteria only rank plans.

  bool wants(Pick pick) const { return std::ranges::contains(picks, pick); }
  bool needs_speed() const {
    return wants(Pick::kFastest) || wants(Pick::kBalanced) || max_latency;
  }
  bool needs_size() const { return picks != std::vector{Pick::kFastest}; }
  bool fits(size_t bytes) const { return bytes <= max_bytes.value_or(SIZE_MAX); }
  /// As a share of the float model's time, which is that many seconds.
  double latency_limit(double float_seconds) const {
    if (!max_latency) return INFINITY;
    return max_latency->is_ratio ? max_latency->value : max_latency->value / float_seconds;
  }
  /// The reason that a format gets if the user's options rule it out.
  std::string left_out() const {
    return strategy == Strategy::kStepwise ? text("@strategy stepwise leaves it out")
                                           : text("@formats leaves it out");
  }
};

/// Forbids the formats that the goal has no use for. Throws InputError, naming `model`, if that
/// leaves none. `by_token` says of each layer whether only its time on single tokens counts.
void restrict_formats(const quant::Network& network, formats::SearchSpace& space, const Goal& goal,
                      const std::string& model, bool stays_packed,
                      const std::vector<bool>& by_token);

}  // namespace onnxtune::tuning
