#pragma once

#include "search/ladder.h"
#include "search/sensitivity.h"

namespace onnxtune {

/// The plans with the least predicted time for their error, among those predicted to beat float.
/// Times a few plans to learn where int8 pays on this engine, then proposes runs of int8 layers.
Ladder speed_ladder(const Workbench& bench, const Sensitivity& sensitivity);

}  // namespace onnxtune
