#pragma once

#include "eval/timer.h"
#include "tune/front.h"
#include "tune/sensitivity.h"

namespace onnxtune::tuning {

/// The plans with the least time for their error, among those expected to beat float. There is a
/// front for each integer format.
struct SpeedFronts {
  std::vector<Front> predicted;  ///< By a model of their time.
  std::vector<Front>
      timed;  ///< Only plans that were timed: in integers from some layer to the end.
};

/// Times a few plans to learn where integers pay on this engine, then proposes others.
SpeedFronts speed_fronts(const formats::Prepared& model, const eval::Evaluator& evaluator,
                         const eval::Timer& timer, const Sensitivity& sensitivity);

/// Whether the layer takes another time in that format than in float.
bool changes_time(const quant::Layer& layer, Format format);

}  // namespace onnxtune::tuning
