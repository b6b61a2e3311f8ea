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

/// Keeps the layers that decide a plan's time, and stores the others in every way that costs none.
/// Costs and errors are of those others alone.
Front storage_front(const formats::Prepared& model, const Sensitivity& sensitivity,
                    const quant::Plan& plan);

}  // namespace onnxtune::tuning
