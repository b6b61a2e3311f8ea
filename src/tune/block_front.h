#pragma once

#include "eval/timer.h"
#include "tune/front.h"
#include "tune/sensitivity.h"

namespace onnxtune::tuning {

/// Plans of block formats, with the least time for their error. Each format is timed in all the
/// layers at once, and in each phase that counts; a layer gains by its share of that phase's work.
Front block_front(const formats::Prepared& model, const eval::Evaluator& evaluator,
                  const eval::Timer& timer, const Sensitivity& sensitivity);

}  // namespace onnxtune::tuning
