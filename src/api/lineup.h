#pragma once

#include <deque>

#include "api/source_model.h"
#include "diff/contender.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune {

/// The models and the engines of a `diff` or a `mutate`, opened. An engine that does not start is
/// kept with its error. Throws InputError for a model that no engine is for.
class Lineup {
 public:
  /// Reads the models, the engines, the interface and the images' options.
  Lineup(const DiffOptions& options, Context& context);
  Lineup(const Lineup&) = delete;
  Lineup& operator=(const Lineup&) = delete;

  const std::vector<Contender>& models() const { return models_; }
  const std::vector<Venue>& venues() const { return venues_; }
  const std::vector<fs::path>& files() const { return files_; }

 private:
  void open(const ComparedModel& given, const DiffOptions& options, Context& context);
  void start_engines(std::vector<std::string> specs, Context& context);
  /// Returns why no engine could.
  std::string read_signature(Contender& model) const;

  std::deque<SourceModel> subjects_;
  std::vector<Contender> models_;
  std::vector<Venue> venues_;
  std::vector<fs::path> files_;
};

}  // namespace onnxtune
