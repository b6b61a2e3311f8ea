#pragma once

#include <map>
#include <optional>

#include "data/dataset.h"
#include "engine/engine.h"
#include "quant/affine.h"
#include "quant/moments.h"
#include "quant/network.h"

namespace onnxtune {

/// The uint8 grid of every activation that some plan may quantize.
using Grids = std::map<std::string, Affine>;

/// What a layer does for one sample, on average. Zero if it cannot be observed.
struct Workload {
  double multiplies = 0;
  double inputs = 0;  ///< Values read.
};

struct Statistics {
  Grids grids;
  std::vector<std::optional<InputMoments>> moments;  ///< By layer.
  std::vector<Workload> workloads;                   ///< By layer.
};

/// What is known without data: nothing.
Statistics no_statistics(const Network& network);

/// Runs the float model once over the calibration split. Memory does not grow with the split, and
/// the result does not depend on the number of threads.
Statistics calibrate(const Network& network, const Dataset& data, const Engine& engine,
                     Context& context);

}  // namespace onnxtune
