#pragma once

#include <string>

#include "base/tensor_store.h"
#include "base/value_info.h"
#include "tasks/budget.h"
#include "tasks/score.h"

namespace onnxtune {

/// The output whose largest entry is the model's answer.
struct Classifier {
  std::optional<size_t> output;
  size_t classes = 0;
  bool gives_probabilities = false;
  std::string problem;  ///< Why there is no such output.
};

/// Goes by the float model's results on `samples`. Probabilities win over other rows of numbers.
/// If that leaves several, none is chosen: agreement on the wrong one would prove nothing.
Classifier find_classifier(std::span<const ValueInfo> outputs, const TensorStore& results,
                           std::span<const size_t> samples);

struct LabelledSample {
  std::string name;
  std::vector<int64_t> labels;
};

/// A model at chance has most likely been given wrongly prepared samples, and no verdict on those
/// means anything. It is only reported where nothing is judged.
enum class AtChance : std::uint8_t { kReported, kRefused };

/// Why the labels cannot be those of this model; empty if they can. `scores` are the samples',
/// made with those labels. `named_classes` is as in ClassIndex.
std::string find_label_problem(std::span<const LabelledSample> samples, const Scores& scores,
                               const Classifier& classifier, size_t named_classes,
                               AtChance at_chance);

/// The budget, with the default limit if it has none. Throws InputError for a limit that cannot be
/// measured on `model`.
Budget settle_budget(Budget budget, const Classifier& classifier, bool has_ids, Labels labels,
                     const std::string& label_problem, const std::string& model);

}  // namespace onnxtune
