#pragma once

#include <functional>
#include <memory>

#include "graph/load.h"
#include "graph/rewrite/passes.h"
#include "onnxtune/options.h"
#include "pipeline/driver.h"

namespace onnxtune::pipeline {

/// Whether an engine that refuses a file may be given it with its nodes sorted and named. It may
/// not where the file itself is on trial.
enum class Tidying : std::uint8_t { kAllowed, kRefused };

/// The user's model, with the interface that was asked for. Errors name its file.
class FloatModel {
 public:
  /// `warnings` must outlive it.
  FloatModel(graph::ModelFile file, const InterfaceOptions& interface, exec::Warnings& warnings);

  std::string name() const { return file_.paths.front().string(); }
  const graph::ModelFile& file() const { return file_; }
  /// With its nodes sorted and named.
  const graph::Model& tidied() const { return tidy_; }
  const std::vector<ValueInfo>& inputs() const { return tidy_.graph.inputs; }
  const Driver& driver() const { return *driver_; }

  /// The file as it is; or tidied, if the engine only takes it so or its interface was changed. A
  /// bfloat16 model that the engine refuses computes in float32.
  std::unique_ptr<engine::Session> load(const engine::Engine& engine, int threads,
                                        Tidying tidying = Tidying::kAllowed) const;

  /// `session`, which is of this model, must outlive the result.
  std::function<Tensors(const Tensors&)> runner(const engine::Session& session) const {
    return [this, &session](const Tensors& feed) { return driver_->run(session, feed); };
  }

  /// One feed of random values; or none, if the model does not run on it.
  std::vector<Tensors> made_up_feeds() const;

  graph::Model normalized() const;

 private:
  /// Where shape inference gave up on a new output, goes by a run on made-up inputs.
  void complete_outputs();

  exec::Warnings* warnings_;
  bool edited_;
  graph::ModelFile file_;
  graph::Model tidy_;
  const Driver* driver_ = &single_graph_driver();
};

/// Runs a model that has no inputs, to fold constants; nothing if the runtime cannot.
std::optional<Tensors> evaluate_constants(const graph::Model& part);

}  // namespace onnxtune::pipeline
