#pragma once

#include "tune/certify.h"
#include "tune/explain.h"

namespace onnxtune {

struct Findings {
  std::optional<Sensitivity> sensitivity;  ///< Missing after an early stop.
  std::vector<Point> points;
  std::vector<Picked> picks;
  Tally float_model;  ///< On the held-out split, without its near-copies unless those are all.
  /// By point, for the float model and for those that are shipped.
  std::map<size_t, std::vector<LayerFacts>> layers;
};

/// Finds and certifies the picks. Their files are left in `staging`. If the context is told to
/// stop, the picks are the best of what was measured until then.
Findings search(const Workbench& bench, const Goal& goal, const fs::path& staging);

}  // namespace onnxtune
