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

/// One file, or those of a model's parts, in the order of GraphRoles.
struct ModelFiles {
  std::vector<graph::ModelFile> graphs;
  bool are_parts = false;  ///< Of a model that generates, even if there is only a merged decoder.
  bool has_encoder = false;
};

/// The user's model, with the interface that was asked for. Errors name its file.
class FloatModel {
 public:
  /// `warnings` must outlive it.
  FloatModel(ModelFiles files, const InterfaceOptions& interface, exec::Warnings& warnings);
  FloatModel(graph::ModelFile file, const InterfaceOptions& interface, exec::Warnings& warnings)
      : FloatModel(ModelFiles{{std::move(file)}}, interface, warnings) {}

  std::string name() const { return file_.paths.front().string(); }
  /// Of several graphs: all their paths and bytes, and their whole_graph().
  const graph::ModelFile& file() const { return file_; }
  /// With its nodes sorted and named.
  const graph::Model& tidied() const { return tidy_; }
  /// Those that a sample fills.
  const std::vector<ValueInfo>& inputs() const { return inputs_; }

  /// Whether the model is a folder's, of an encoder and a decoder or the like.
  bool has_graph_files() const { return !graphs_.empty(); }
  /// Each of those, normalised.
  std::vector<graph::Model> normalized_graphs() const;

  /// From now on, sessions of this model generate tokens; see Driver::session().
  void drive(Greedy greedy, Driver::Decode decode);
  /// Null unless it is driven.
  const Driver* driver() const { return driver_.get(); }
  /// A form of tidied(), with only the outputs that are judged.
  graph::Model judged_part(graph::Model model) const;
  /// One session of those of another form of the model, a graph for each file.
  std::unique_ptr<engine::Session> session_of(
      size_t graphs, const std::function<std::unique_ptr<engine::Session>(size_t)>& load) const;

  /// The file as it is; or tidied, if the engine only takes it so or its interface was changed. A
  /// bfloat16 model that the engine refuses computes in float32.
  std::unique_ptr<engine::Session> load(const engine::Engine& engine, int threads,
                                        Tidying tidying = Tidying::kAllowed) const;

  /// One feed of random values; or none, if the model does not run on it.
  std::vector<Tensors> made_up_feeds() const;

  graph::Model normalized() const;

 private:
  /// Where shape inference gave up on a new output, goes by a run on made-up inputs.
  void complete_outputs();
  void join_graphs(ModelFiles files);
  std::unique_ptr<engine::Session> load_graph(const engine::Engine& engine, int threads,
                                              Tidying tidying) const;

  exec::Warnings* warnings_;
  bool edited_;
  graph::ModelFile file_;
  graph::Model tidy_;
  std::vector<ValueInfo> inputs_;
  std::vector<graph::ModelFile> graphs_;  ///< Tidied.
  bool has_encoder_ = false;
  std::unique_ptr<const Driver> driver_;
};

/// Runs a model that has no inputs, to fold constants; nothing if the runtime cannot.
std::optional<Tensors> evaluate_constants(const graph::Model& part);

/// `session` must outlive the result.
inline std::function<Tensors(const Tensors&)> runner(const engine::Session& session) {
  return [&session](const Tensors& feed) { return session.run(feed); };
}

}  // namespace onnxtune::pipeline
