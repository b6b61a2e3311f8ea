#pragma once

#include "onnxtune/results/model.h"
#include "target/partition.h"

namespace onnxtune::target {

/// The reasons for which nodes are left behind, each once, with what can be done about it. Those
/// in the most places come first.
std::vector<results::Placement::Problem> problems_of(const ShapedModel& model, const Target& target,
                                                     const Partition& placed);

}  // namespace onnxtune::target
