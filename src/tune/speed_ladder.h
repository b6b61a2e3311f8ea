#pragma once

#include "tune/ladder.h"
#include "tune/sensitivity.h"

namespace onnxtune {

/// The plans with the least time for their error, among those expected to beat float.
struct SpeedLadders {
  Ladder predicted;  ///< Any runs of int8 layers, by a model of their time.
  Ladder timed;      ///< Only plans that were timed, which are in int8 from some layer to the end.
  Ladder dynamic;
};

/// Times a few plans to learn where int8 pays on this engine, then proposes others.
SpeedLadders speed_ladders(const Workbench& bench, const Sensitivity& sensitivity);

}  // namespace onnxtune
