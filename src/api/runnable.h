#pragma once

#include "api/source_model.h"
#include "engine/compiled_file.h"
#include "exec/context.h"
#include "onnxtune/results.h"

namespace onnxtune::api {

/// The model of a `run`, of any kind, and the engine that runs it.
class Runnable {
 public:
  /// `options` must outlive it.
  Runnable(const RunOptions& options, exec::Context& context,
           std::function<void(std::string_view)> log);

  const engine::Engine& engine() const { return *engine_; }
  std::string name() const { return files_.front().string(); }
  const std::vector<fs::path>& files() const { return files_; }
  const Signature& signature() const { return signature_; }
  /// Null unless an ONNX file was given.
  const SourceModel* source() const { return source_ ? &*source_ : nullptr; }
  /// The ONNX model that runs.
  const graph::Model& model() const { return changed_ ? *changed_ : onnx().tidied(); }

  /// Makes the model take only these shapes.
  void fix_shapes(const Tensors& feed);

  /// Also saves, loads or caches the compiled form. `inputs` are never written.
  const engine::Session& load(std::span<const fs::path> inputs);
  /// Nothing if no compiled form is on disk.
  std::optional<results::Compiled> origin() const { return origin_; }

  double load_seconds() const { return load_seconds_; }
  /// Of the engine, with the settings that the model was compiled with.
  std::string description() const {
    return saved_ ? saved_->engine.description : engine_->traits().description;
  }

  /// The same model in stock ONNX Runtime.
  std::unique_ptr<engine::Session> load_reference() const;

 private:
  const SourceModel& onnx() const;
  void read_saved();
  void check_saved() const;
  std::unique_ptr<engine::Session> load_on(const engine::Engine& engine) const;
  std::string model_hash() const;
  engine::CompiledModel compile_to(const fs::path& path, std::span<const fs::path> inputs);
  engine::CompiledModel from_cache(std::span<const fs::path> inputs);

  const RunOptions* options_;
  exec::Context* context_;
  std::vector<fs::path> files_;
  std::optional<engine::CompiledModel> saved_;
  std::shared_ptr<const engine::Engine> engine_;
  std::optional<SourceModel> source_;
  std::optional<graph::Model> changed_;
  Signature signature_;
  std::unique_ptr<engine::Session> session_;
  std::optional<results::Compiled> origin_;
  double load_seconds_ = 0;
};

}  // namespace onnxtune::api
