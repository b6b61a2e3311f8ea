#pragma once

#include "eval/panel.h"
#include "tune/front.h"
#include "tune/sensitivity.h"

namespace onnxtune {

struct Goal {
  Budget budget;
  std::vector<Pick> picks;
  size_t float_bytes = 0;  ///< Of the user's model.
  bool external_data = false;
  Strategy strategy = Strategy::kGuided;

  bool needs_speed() const { return picks != std::vector{Pick::kSmallest}; }
  bool needs_size() const { return picks != std::vector{Pick::kFastest}; }
};

/// The first point of every search.
Point float_point(const Workbench& bench, const Goal& goal);

/// Scores a plan on the panel, as a stage of that name; on only a part if that shows
/// enough.
Point measure_point(const Workbench& bench, const Plan& plan, const Panel& panel,
                    const Budget& budget, std::string_view stage);

/// Proposes plans for what the picks need, and adds the few that it measures to `points`.
void explore(const Workbench& bench, const Sensitivity& sensitivity, const Goal& goal,
             std::vector<Point>& points);

/// After a search that was stopped, does the least that gives the picks something to choose from.
void salvage(const Workbench& bench, const Goal& goal, std::vector<Point>& points);

}  // namespace onnxtune
