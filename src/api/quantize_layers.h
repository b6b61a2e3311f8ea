#pragma once

#include "api/evidence.h"
#include "formats/plan_file.h"
#include "tune/fallback.h"

namespace onnxtune {

/// The formats of the layers, and what it takes to write them.
struct Converted {
  Prepared model;
  Conversion conversion;
};

/// Rounds each layer to the format that was asked for, and to those that it may fall back to.
/// `evidence` may be null, or made up.
Converted round_layers(const QuantizeOptions& options, const SourceModel& source,
                       const Engines& engines, const Target& target,
                       std::optional<PlanFile> plan_file, const Evidence* evidence,
                       Context& context);

}  // namespace onnxtune
