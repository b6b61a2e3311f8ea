#pragma once

#include <map>
#include <optional>

#include "data/dataset.h"
#include "engine/engine.h"
#include "quant/equalisation.h"
#include "quant/hessian.h"
#include "quant/network.h"
#include "quant/quant_params.h"

namespace onnxtune::quant {

/// The quantization parameters of every activation that some plan may quantize.
using ActivationParams = std::map<std::string, QuantParams>;

/// What the model does for one sample, on average.
struct Workload {
  std::vector<double> multiplies;        ///< By layer; 0 if it cannot be observed.
  std::map<std::string, double> values;  ///< In each tensor that was watched.
};

struct Statistics {
  ActivationParams params;       ///< Of the tensors times their gains.
  ActivationParams wide_params;  ///< The same in 16 bits.
  ChannelGains gains;
  std::vector<std::optional<Hessian>> hessians;  ///< By layer.
  Workload workload;
  std::vector<std::string> dead;  ///< The tensors that were zero on every sample.
  /// By layer, the rank that has its Hessian, and so rounds it. All else is the same on every rank.
  std::vector<size_t> holders;
  size_t own_rank = 0;
};

void warn_of_dead_tensors(const Statistics& statistics, exec::Warnings& warnings);

/// Empty statistics, for when there is no data.
Statistics no_statistics(const Network& network);

struct CalibrationOptions {
  Calibration method = Calibration::kMse;
  std::set<std::string> tensors;  ///< Those that get quantization parameters.
  bool ranges = true;             ///< If false, no ranges are measured; nothing else changes.
};

/// Runs the float model once over the calibration split: over all of it for ranges, and over as
/// much as they need for the Hessians. Memory does not grow with the split, and the result does not
/// depend on the number of threads or ranks.
Statistics calibrate(const Network& network, const data::Dataset& data,
                     const engine::Engine& engine, exec::Executor& executor,
                     const CalibrationOptions& options);

}  // namespace onnxtune::quant
