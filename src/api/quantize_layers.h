#pragma once

#include "api/evidence.h"
#include "formats/plan_file.h"
#include "tune/fallback.h"

namespace onnxtune::api {

/// The formats of the layers, and what it takes to write them.
struct Converted {
  formats::Prepared model;
  tuning::Conversion conversion;
};

/// Rounds each layer to the format that was asked for, and to those that it may fall back to.
/// `evidence` may be null, or made up.
Converted round_layers(const QuantizeOptions& options, const SourceModel& source,
                       const pipeline::Engines& engines, const target::Target& target,
                       std::optional<formats::PlanFile> plan_file, const Evidence* evidence,
                       exec::Context& context);

}  // namespace onnxtune::api
