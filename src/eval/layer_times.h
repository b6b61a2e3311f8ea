#pragma once

#include "engine/engine.h"
#include "exec/executor.h"
#include "quant/network.h"

namespace onnxtune::eval {

/// By layer, shares of a model's time that sum to 1. A layer's time includes the operators without
/// weights that follow it. Both are empty if the engine has no profile.
struct LayerTimes {
  std::vector<double> computing;
  std::vector<double> converting;  ///< Between types or layouts. Only a stock engine tells those.
};

/// From the engine's profile of a plan's model. With `on_all_ranks`, every rank must ask.
LayerTimes layer_times(const quant::Network& network, const graph::Model& lowered,
                       const Tensors& feed, const engine::Engine& engine, int threads,
                       exec::Executor& executor, bool on_all_ranks);

}  // namespace onnxtune::eval
