#pragma once

#include "base/json.h"
#include "engine/engine.h"
#include "eval/verification.h"
#include "exec/context.h"

namespace onnxtune {

/// What `run` found. docs/files.md describes its JSON.
struct InferenceRecord {
  const RunOptions& options;
  Context& context;
  const Engine& engine;
  std::string settings;  ///< The engine as it was when it compiled the model.
  const Signature& signature;
  const Graph* graph = nullptr;  ///< Only if its nodes' outputs are the model's.
  std::string name;
  std::string_view origin;
  double load_seconds = 0;

  std::vector<double> seconds;
  Json samples = Json::array();
  std::vector<OutputCheck> checks;

  /// Keeps the values only if they are to be printed.
  void add_sample(const std::string& sample, const Tensors& feed, const Tensors& outputs);
};

Json inference_json(const InferenceRecord& record);

}  // namespace onnxtune
