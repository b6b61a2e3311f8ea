#pragma once

#include "search/certify.h"

namespace onnxtune {

struct Findings {
  Sensitivity sensitivity;
  std::vector<Point> points;
  std::vector<Picked> picks;
  Tally float_model;  ///< On the held-out split.
};

/// Finds and certifies the picks. Their files are left in `staging`.
Findings search(const Workbench& bench, const Goal& goal, const fs::path& staging);

}  // namespace onnxtune
