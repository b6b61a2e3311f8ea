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
  void read_saved(const fs::path& path);
  void check_saved() const;
  void open_onnx(const fs::path& path);
  void open_package();
  std::unique_ptr<engine::Session> load_on(const engine::Engine& engine) const;
  std::string model_hash() const;
  fs::path cache_path() const;
  /// Fills in `saved_` for --save-model or --cache-model, and writes nothing.
  void find_or_compile(std::span<const fs::path> inputs);
  void write_compiled(const engine::CompiledModel& compiled,
                      std::span<const fs::path> inputs) const;

  const RunOptions* options_;
  exec::Context* context_;
  std::vector<fs::path> files_;
  std::optional<engine::CompiledModel> saved_;
  fs::path unwritten_;  ///< Where `saved_` is to be kept, if it was compiled just now.
  std::string spec_;
  std::shared_ptr<const engine::Engine> engine_;
  std::optional<SourceModel> source_;
  std::optional<graph::Model> changed_;
  std::optional<engine::Package> package_;  ///< Of a model that is neither ONNX nor compiled.
  Signature signature_;
  std::unique_ptr<engine::Session> session_;
  std::optional<results::Compiled> origin_;
  double load_seconds_ = 0;
};

}  // namespace onnxtune::api
