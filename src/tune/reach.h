#pragma once

#include "data/dataset.h"
#include "engine/engine.h"
#include "exec/context.h"
#include "quant/network.h"
#include "tasks/score.h"

namespace onnxtune {

/// Keeps in float, and names, the layers inside branches that no sample takes: any format would
/// look harmless there. A layer that only `tested` samples reach, and none of `searched`, may take
/// w16 alone, since a search could not tell what a bolder format costs.
void limit_unreached_layers(Network& network, const Dataset& data, const Samples& searched,
                            const Samples& tested, const Engine& engine, Context& context);

/// Keeps in float, and names, the layers that no output in `scoring` depends on. With `searching`,
/// one that only ids depend on may take w16 alone: ids change too seldom to rank formats by.
void limit_unjudged_layers(Network& network, const Scoring& scoring, bool searching,
                           Context& context);

}  // namespace onnxtune
