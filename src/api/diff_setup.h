#pragma once

#include <deque>

#include "api/source_model.h"
#include "diff/diff_model.h"
#include "exec/context.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune {

/// The models and the engines of a `diff` or a `mutate`, opened. An engine that does not start is
/// kept with its error. Throws InputError for a model that no engine is for.
class DiffSetup {
 public:
  /// Reads the models, the engines, the interface and the images' options.
  DiffSetup(const DiffOptions& options, Context& context);
  DiffSetup(const DiffSetup&) = delete;
  DiffSetup& operator=(const DiffSetup&) = delete;

  const std::vector<DiffModel>& models() const { return models_; }
  const std::vector<DiffEngine>& engines() const { return engines_; }
  const std::vector<fs::path>& files() const { return files_; }

 private:
  void open(const ComparedModel& given, const DiffOptions& options, Context& context);
  void start_engines(std::vector<std::string> specs, Context& context);
  /// Returns why no engine could.
  std::string read_signature(DiffModel& model) const;

  std::deque<SourceModel> sources_;
  std::vector<DiffModel> models_;
  std::vector<DiffEngine> engines_;
  std::vector<fs::path> files_;
};

}  // namespace onnxtune
