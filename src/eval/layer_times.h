#pragma once

#include "engine/engine.h"
#include "exec/executor.h"
#include "quant/network.h"

namespace onnxtune {

/// Each layer's share of the time of `lowered`, from the engine's profile. A layer's time includes
/// the operators without weights that follow it, so the shares sum to 1.
std::vector<double> layer_time_shares(const Network& network, const Model& lowered,
                                      const Tensors& feed, const Engine& engine, int threads,
                                      Executor& executor);

}  // namespace onnxtune
