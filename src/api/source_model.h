#pragma once

#include <memory>

#include "api/hub.h"
#include "eval/evaluator.h"
#include "exec/context.h"
#include "graph/load.h"
#include "graph/rewrite/passes.h"
#include "quant/network.h"

namespace onnxtune {

/// Whether an engine that refuses a file may be given it with its nodes sorted and named. It may
/// not where the file itself is on trial.
enum class Tidying : std::uint8_t { kAllowed, kRefused };

/// The user's model, opened for a command. Errors name its file.
class SourceModel {
 public:
  /// Downloads the model first, if `path` is a hub address. With no `engine`, the context's is
  /// started.
  SourceModel(const fs::path& path, const InterfaceOptions& interface, Context& context,
              std::shared_ptr<const Engine> engine = nullptr);

  /// Adds the config that says how the model takes images, if there is one and it is needed.
  DataOptions data_options(DataOptions options) const;
  bool is_remote() const { return remote_.has_value(); }
  const ModelFile& file() const { return file_; }
  /// With its nodes sorted and named, and the interface that was asked for.
  const Model& tidied() const { return tidy_; }
  /// The one that the user chose.
  const Engine& engine() const { return *engine_; }
  /// Stock ONNX Runtime, which gives the float model's results and looks inside it.
  const Engine& analyser() const { return *analyser_; }
  const std::vector<ValueInfo>& inputs() const { return tidy_.graph.inputs; }

  /// Runs `session`, the float model, on `samples`.
  Evaluator evaluator(const Session& session, const Dataset& data, const Samples& samples) const;

  /// The file as it is; or tidied, if the engine only takes it so or its interface was changed.
  std::unique_ptr<Session> load(const Engine& engine, int threads,
                                Tidying tidying = Tidying::kAllowed) const;

  /// Throws InputError if the model is quantized already.
  void require_float() const;

  /// One feed of random values; or none, if the model does not run on it.
  std::vector<Tensors> made_up_feeds() const;

  /// For folding constants.
  Evaluate evaluate() const;
  Model normalized() const;
  /// The same, if it gives the user's results on a few samples, or without data on made-up ones;
  /// if not, the model as it is, with a warning.
  Model checked_normal_form(const Dataset* data) const;

  /// Makes ONNX Runtime add as the target does, where this CPU would not. Call it before engine()
  /// and analyser().
  void imitate(const Target& target);

  /// Has a device if the target needs one, or if `segments` are wanted. Throws InputError if the
  /// model has no layer.
  Network network(Model normalized, std::set<std::string> kept, const Target& target,
                  bool segments) const;

  /// The model's files and, if there is data, the samples'.
  std::vector<fs::path> files_read(const Dataset* data) const;

 private:
  /// Where shape inference gave up on a new output, goes by a run on made-up inputs.
  void complete_outputs();
  std::string name() const { return file_.paths.front().string(); }

  Context* context_;
  std::optional<HubFile> remote_;
  bool edited_;
  ModelFile file_;
  Model tidy_;
  std::shared_ptr<const Engine> engine_;
  std::shared_ptr<const Engine> analyser_ = stock_engine();
};

}  // namespace onnxtune
