#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "base/tensor.h"
#include "base/value_info.h"

namespace onnxtune::tasks {

/// The output whose largest entry in each row is one of the model's answers.
struct Classifier {
  std::optional<size_t> output;
  size_t classes = 0;
  bool gives_probabilities = false;
  std::string problem;  ///< Why there is no such output.
  /// As with an embedding, or scores that a Sigmoid gave. KL is then blind to the values.
  bool has_flat_softmax = false;
};

/// An output of floats or 8-bit integers, which can be nearly right.
struct Signal {
  size_t index = 0;  ///< Among all the model's outputs.
  /// The axis whose entries are watched one by one, and their number; 0 for none.
  size_t channel_axis = 0;
  size_t channels = 0;
  std::optional<size_t> element;  ///< Set for one tensor of a sequence, which is a row of it.
};

/// Why the labels that were given are not this model's.
struct LabelProblem {
  std::string reason;  ///< Empty if there is no problem.
  bool may_be_embedding = false;
};

/// What a model's outputs mean. It is inferred once, and decides which metrics apply.
struct Task {
  std::vector<ValueInfo> outputs;
  std::vector<Signal> signals;
  std::vector<size_t> ids;  ///< The outputs that are only equal or not.
  /// There are no signals, but a sample has so many ids that their changes can rank layers.
  bool ranks_by_ids = false;
  Classifier classifier;
  bool labelled = false;  ///< The examples' classes are those of the classifier.
  LabelProblem label_problem;
  /// The two sides should compute the same, and not just nearly so. Then the same NaN on both is no
  /// difference, and a sample's ids are all unchanged or count as changed.
  bool expects_equality = false;

  /// Whether a limit on answers leaves that signal unchecked.
  bool is_side_output(const Signal& signal) const {
    return signal.index != classifier.output && !std::ranges::contains(ids, signal.index);
  }
};

/// Text, truth values and integers of over 8 bits are ids.
bool holds_ids(const Tensor& output);

/// Whether a row holds probabilities, and not logits.
bool is_distribution(std::span<const float> row);

/// The reference's outputs for each of some samples.
using ReferenceOutputs = std::function<Tensors(size_t sample)>;

/// Probabilities win over other rows of numbers. If that leaves several, none is chosen: agreement
/// on the wrong one would prove nothing. State is never chosen.
Classifier find_classifier(const Signature& signature, size_t samples,
                           const ReferenceOutputs& reference);

/// Without labels. Throws InputError if the model has no output that is a tensor.
Task infer_task(const Signature& signature, size_t samples, const ReferenceOutputs& reference);

}  // namespace onnxtune::tasks
