#pragma once

#include "data/dataset.h"
#include "engine/engine.h"
#include "quant/network.h"

namespace onnxtune {

/// Keeps in float, and names, the layers inside branches that none of `samples` takes. Any format
/// would look harmless there.
void keep_unreached_in_float(Network& network, const Dataset& data, const Samples& samples,
                             const Engine& engine, Context& context);

}  // namespace onnxtune
