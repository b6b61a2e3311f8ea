#pragma once

#include <map>
#include <optional>

#include "data/dataset.h"
#include "engine/engine.h"
#include "eval/evaluator.h"
#include "formats/prepared.h"

namespace onnxtune::eval {

/// As SQNRs, in dB.
struct TensorError {
  /// The float model's tensor against its own quantized form; nothing if it is not rounded.
  std::optional<double> local;
  /// The plan's tensor against the float model's.
  double accumulated = 0;
};

/// For the tensors that a plan rounds, and the input and result of each layer of the main graph.
/// Watching tensors turns some fusion off, so the figures explain a plan and do not certify it.
std::map<std::string, TensorError> tensor_errors(const formats::Prepared& model,
                                                 const quant::Plan& plan,
                                                 const Evaluator& evaluator);

/// A layer's output, after the Relu or Clip that follows it. Empty inside a body.
std::string result_of(const quant::Network& network, size_t layer);

/// The SQNR of a layer's rounded weight.
double weight_db(const formats::Prepared& model, size_t layer, Format format);

}  // namespace onnxtune::eval
