#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "onnxtune/results/common.h"
#include "onnxtune/results/diff.h"

// The result of `eval`. See results.h.

#pragma GCC visibility push(default)
namespace onnxtune {
namespace results {

/// A metric of a task, with its interval. Shares are fractions.
struct Figure {
  double value = 0;
  double low = 0;
  double high = 0;
};

struct EvaluatedModel {
  std::string name;
  std::filesystem::path path;
  std::string hash;
  Engine engine;
  Scoring scoring;
  Named<Figure> metrics;  ///< Such as "map".
  /// How far each is below the first model's, with a paired interval. Empty for that model.
  Named<Figure> drops;
  /// The `reference` of each class is the first model's figure.
  std::optional<ClassFigures> classes;
};

}  // namespace results

struct EvalResult : Result {
  onnxtune::results::SharedData data;
  double confidence = 0;
  std::vector<onnxtune::results::EvaluatedModel> results;
};

}  // namespace onnxtune
#pragma GCC visibility pop
