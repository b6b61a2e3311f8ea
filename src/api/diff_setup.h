#pragma once

#include <deque>

#include "api/source_model.h"
#include "diff/diff_model.h"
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
  const std::vector<fs::path>& files() const { return files_; }

 private:
  void open(const ComparedModel& given, const DiffOptions& options, exec::Context& context);
  void start_engines(std::vector<std::string> specs, exec::Context& context);
  /// Returns why no engine could.
  std::string read_signature(diffing::DiffModel& model) const;

  std::deque<SourceModel> sources_;
  std::vector<diffing::DiffModel> models_;
  std::vector<diffing::DiffEngine> engines_;
  std::vector<fs::path> files_;
};

}  // namespace onnxtune::api
