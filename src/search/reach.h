#pragma once

#include "base/context.h"
#include "data/dataset.h"
#include "engine/engine.h"
#include "quant/network.h"

namespace onnxtune {

/// Keeps in float, and names, the layers inside branches that no sample takes: any format would
/// look harmless there. A layer that only `tested` samples reach, and none of `searched`, may take
/// w16 alone, since a search could not tell what a bolder format costs.
void limit_unreached_layers(Network& network, const Dataset& data, const Samples& searched,
                            const Samples& tested, const Engine& engine, Context& context);

}  // namespace onnxtune
