#pragma once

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

  bool needs_speed() const { return picks != std::vector{Pick::kSmallest}; }
  bool needs_size() const { return picks != std::vector{Pick::kFastest}; }
  /// The reason that a format gets if the user's options rule it out.
  std::string left_out() const {
    return strategy == Strategy::kStepwise ? text("@strategy stepwise leaves it out")
                                           : text("@formats leaves it out");
  }
};

/// Forbids the formats that the goal has no use for. Throws InputError, naming `model`, if that
/// leaves none.
void restrict_formats(const quant::Network& network, formats::SearchSpace& space, const Goal& goal,
                      const std::string& model);

}  // namespace onnxtune::tuning
