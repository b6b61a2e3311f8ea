#pragma once

#include "diff/watched_model.h"

namespace onnxtune::diffing {

struct StepPair {
  size_t first = 0;
  size_t second = 0;
};

/// Pairs the steps of two models as a text diff pairs lines: in order, maximising the total
/// similarity. That is judged by the operator, the shape and the weights, and a few values of one
/// sample break ties. Names play no part.
std::vector<StepPair> align_steps(const WatchedModel& first, const Trace& first_trace,
                                  const WatchedModel& second, const Trace& second_trace);

}  // namespace onnxtune::diffing
