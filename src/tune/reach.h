#pragma once

#include "data/dataset.h"
#include "formats/search_space.h"
#include "pipeline/driver.h"
#include "tasks/task.h"

// Any format looks harmless in a layer that the samples, or the metrics, do not reach.

namespace onnxtune {

enum class Reach : std::uint8_t { kSearched, kOnlyTested, kNever };

/// For each layer, which samples take the branch that it is in.
std::vector<Reach> reach_of_layers(const Network& network, const Driver& driver,
                                   const Dataset& data, const Samples& searched,
                                   const Samples& tested, const Engine& engine, Executor& executor);

/// Keeps in float, and names, the layers that no sample reaches. One that only tested samples reach
/// may take the safest format alone, since a search could not tell what a bolder one costs.
void limit_unreached_layers(const Network& network, SearchSpace& space,
                            std::span<const Reach> reach, Warnings& warnings);

/// Keeps in float, and names, the layers that no judged output depends on. With `ranks_formats`,
/// one that only ids depend on may take the safest format alone: ids change too seldom to rank by.
void limit_unjudged_layers(const Network& network, SearchSpace& space, const Task& task,
                           bool ranks_formats, Warnings& warnings);

}  // namespace onnxtune
