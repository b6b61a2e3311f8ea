#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "base/tensor.h"
#include "base/value_info.h"
#include "data/example.h"
#include "onnxtune/options.h"

namespace onnxtune::tasks {

/// The output whose largest entry in each row is one of the model's answers.
struct Classifier {
  std::optional<size_t> output;
  size_t classes = 0;
  bool gives_probabilities = false;
  std::string problem;  ///< Why there is no such output.
  /// As with an embedding, or scores that a Sigmoid gave. KL is then blind to the values.
  bool has_flat_softmax = false;
  /// Each class is decided alone, by a logit over 0 or a probability over one half.
  bool multi_label = false;
};

/// An output that has an answer at each of many positions: tokens or pixels.
struct PositionHead {
  size_t output = 0;
  size_t class_axis = 0;
  /// Along that axis. It is 1 for one score that decides between two classes, and 0 where the
  /// output holds the classes themselves.
  size_t scores = 0;
  bool gives_probabilities = false;
};

struct InputSize {
  double width = 1;
  double height = 1;
};

/// The outputs that hold a detector's boxes, and how they are read.
struct DetectorHead {
  Detector kind = Detector::kBoxes;
  size_t boxes = 0;  ///< These are outputs. One may hold all three.
  size_t scores = 0;
  std::optional<size_t> labels;
  size_t classes = 0;          ///< With the background, if it has a score; 0 if they are not known.
  bool anchors_last = false;   ///< [N, values, anchors], and not [N, anchors, values].
  bool in_shares = false;      ///< Of the input's sides, and not in pixels.
  bool has_no_object = false;  ///< DETR's last class, in a softmax. Without it, each is a sigmoid.
  InputSize input;             ///< For a sample that has no Frame.
  size_t objects = 0;          ///< That the reference is confident of, in the samples looked at.

  std::set<size_t> outputs() const { return {boxes, scores, labels.value_or(boxes)}; }
};

/// The output by which two texts are compared.
struct EmbeddingHead {
  size_t output = 0;
  Pooling pooling = Pooling::kMean;  ///< If it has a vector for each token.
  bool is_score = false;             ///< It is the similarity itself, as a cross-encoder gives it.
};

/// Outputs that have a row for each thing selected. Small errors reorder, add or drop rows.
struct RowSet {
  struct Column {
    size_t output = 0;
    size_t axis = 0;  ///< Of the rows.
  };
  std::vector<Column> columns;
};

/// How state goes from one step to the next.
struct Recurrence {
  struct Link {
    size_t output = 0;
    size_t input = 0;
  };
  std::vector<Link> links;
  std::vector<size_t> led_to;  ///< The outputs that are judged again in later steps.
};

/// An output of floats or 8-bit integers, which can be nearly right.
struct Signal {
  size_t index = 0;  ///< In Task::outputs.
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
  /// The model's own, and then those of later_steps().
  std::vector<ValueInfo> outputs;
  std::vector<Role> roles;  ///< Of the model's own.
  std::vector<Signal> signals;
  std::vector<size_t> ids;  ///< The outputs that are only equal or not.
  /// There are no signals, but a sample has so many ids that their changes can rank layers.
  bool ranks_by_ids = false;

  /// At most one of these five gives the model's answers.
  bool predicts_tokens = false;  ///< The first output does; see language.h.
  bool continues_text = false;   ///< Those tokens are the sample's own, so it has a perplexity.
  Classifier classifier;
  std::optional<DetectorHead> detector;
  std::optional<PositionHead> positions;
  std::optional<EmbeddingHead> embedding;
  /// Further outputs that the user says are answers.
  std::vector<PositionHead> side_answers;

  /// Set if the outputs stand for a text, such as a transcript. It gives that text.
  std::function<std::string(const Tensors& outputs)> transcribe;

  std::vector<RowSet> rows;
  Recurrence recurrence;
  std::optional<size_t> mask_input;  ///< The input that tells tokens from padding.

  bool labelled = false;  ///< The examples' truth is that of the answers.
  LabelProblem label_problem;
  int64_t label_offset = 0;  ///< Added to a sample's class.
  /// The model's class for each category of boxes, or each value of a mask; negative for none.
  std::vector<int64_t> class_of_label;
  std::vector<std::string> class_names;  ///< Some or all may be missing.
  std::vector<std::string> label_tags;   ///< The names of the categories of kTagsField.

  /// The two sides should compute the same, and not just nearly so. Then the same NaN on both is no
  /// difference, and a sample's ids are all unchanged or count as changed.
  bool expects_equality = false;

  bool has_positions(Role role) const { return positions && roles[positions->output] == role; }
  /// Whether a metric of answers measures that output.
  bool is_answered(size_t output) const;
  /// Whether a limit on answers leaves that signal unchecked.
  bool is_side_output(const Signal& signal) const {
    return !is_answered(signal.index) && !std::ranges::contains(ids, signal.index);
  }
  std::string class_name(int64_t number) const;
  /// Of all that the user may change between runs, and that scores depend on.
  std::string key() const;
};

/// Text, truth values and integers of over 8 bits are ids.
bool holds_ids(const Tensor& output);

/// Whether a row holds probabilities, and not logits.
bool is_distribution(std::span<const float> row);

/// The example, with the token mask that `feed` gives if its reader gave none.
data::Example with_token_mask(data::Example example, const Task& task,
                              const std::function<Tensors()>& feed);

}  // namespace onnxtune::tasks
