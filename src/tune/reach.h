#pragma once

#include "data/dataset.h"
#include "engine/engine.h"
#include "formats/search_space.h"
#include "tasks/task.h"

// Any format looks harmless in a layer that the samples, or the metrics, do not reach.

namespace onnxtune::tuning {

enum class Reach : std::uint8_t { kSearched, kOnlyTested, kNever };

/// For each layer, which samples take the branch that it is in.
std::vector<Reach> reach_of_layers(const quant::Network& network, const data::Dataset& data,
                                   const data::Samples& searched, const data::Samples& tested,
                                   const engine::Engine& engine, exec::Executor& executor);

/// Keeps in float, and names, the layers that no sample reaches. One that only tested samples reach
/// may take the safest format alone, since a search could not tell what a bolder one costs.
void limit_unreached_layers(const quant::Network& network, formats::SearchSpace& space,
                            std::span<const Reach> reach, exec::Warnings& warnings);

/// Keeps in float, and names, the layers that no judged output depends on. With `ranks_formats`,
/// one that only ids depend on may take the safest format alone: ids change too seldom to rank by.
void limit_unjudged_layers(const quant::Network& network, formats::SearchSpace& space,
                           const tasks::Task& task, bool ranks_formats, exec::Warnings& warnings);

}  // namespace onnxtune::tuning
