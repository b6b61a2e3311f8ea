#pragma once

#include <deque>
#include <map>

#include "api/source_model.h"
#include "diff/diff_model.h"
#include "engine/compiled_file.h"
#include "exec/context.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::api {

/// The models and the engines of a `diff` or a `mutate`, opened. An engine that does not start is
/// kept with its error. Throws InputError for a model that no engine is for.
class DiffSetup {
 public:
  /// Reads the models, the engines, the interface and the images' options.
  DiffSetup(const DiffOptions& options, exec::Context& context);
  DiffSetup(const DiffSetup&) = delete;
  DiffSetup& operator=(const DiffSetup&) = delete;

  const std::vector<diffing::DiffModel>& models() const { return models_; }
  const std::vector<diffing::DiffEngine>& engines() const { return engines_; }
  /// The shared options, with the files that belong to that model. One that has none of its own
  /// takes the first model's.
  const DataOptions& data_options(size_t model = 0) const { return data_options_.at(model); }
  /// Empty unless every model is ONNX.
  std::vector<SourceModel*> sources();
  /// The first that is there for that model.
  const diffing::DiffEngine& engine_for(size_t model) const {
    return engines_[first_engine_.at(model)];
  }
  const std::vector<fs::path>& files() const { return files_; }

 private:
  void open(const ComparedModel& given, const DiffOptions& options, exec::Context& context);
  void start_engines(std::vector<std::string> specs, exec::Context& context);
  /// The spec of the engine for that model when the user names none.
  std::string default_engine(size_t model) const;
  /// Keeps each engine to the models that it is there for, and checks it against compiled ones.
  void assign_models(bool engines_chosen, exec::Warnings& warnings);
  /// Returns why no engine could.
  std::string read_signature(diffing::DiffModel& model) const;

  std::deque<SourceModel> sources_;
  std::vector<diffing::DiffModel> models_;
  std::map<size_t, engine::CompiledModel> compiled_;  ///< By the place in `models_`.
  std::vector<DataOptions> data_options_;
  std::vector<diffing::DiffEngine> engines_;
  std::map<size_t, size_t> first_engine_;  ///< For each place in `models_`, one in `engines_`.
  std::vector<fs::path> files_;
};

}  // namespace onnxtune::api
