#pragma once

#include <set>

#include "diff/links.h"

namespace onnxtune::diffing {

/// The factors of a Mul by a positive constant for each channel; empty for any other node.
std::vector<float> gains_applied(const WatchedModel& model, const Trace& trace,
                                 const graph::Node& node);

/// Finds where the second model holds a link with a gain for each channel, as after equalisation:
/// a Conv's weights put the gains on, and those of the Convs that read it take them off again. It
/// goes by the weights alone, so a fault in the engine or in a range does not hide them.
Equalisation find_equalisation(const LinkedModels& models);

/// The links whose Convs decide the gains of a link's input.
std::set<size_t> givers_of_gains(const LinkedModels& models, size_t link);

}  // namespace onnxtune::diffing
