#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/tensor.h"

namespace onnxtune {

/// A value of at least this size that both models give exactly is a mask's filler, and no signal.
constexpr float kMaskSize = 1e4F;

/// Text, truth values and integers of over 8 bits are ids, which are only equal or not.
bool holds_ids(const Tensor& output);

/// What to compare in a model's outputs.
struct Scoring {
  struct Output {
    size_t index = 0;  ///< Among all the model's outputs.
    /// The axis whose entries are watched one by one, and their number; 0 for none.
    size_t channel_axis = 0;
    size_t channels = 0;
  };
  std::vector<Output> outputs;       ///< Those that hold a signal: floats, and 8-bit integers.
  std::vector<size_t> ids;           ///< The outputs that hold ids.
  std::optional<size_t> classifier;  ///< The output that holds a row of class scores per answer.
  size_t classes = 0;
};

/// One row of class scores, against the float model's.
struct Answer {
  bool agrees = true;
  bool float_correct = false;  ///< Both false without a label.
  bool correct = false;
  float divergence = 0;  ///< KL, from the float model's distribution.
  float margin = 0;      ///< The float model's lead of its first class over its second, in logits.
  float shift = 0;       ///< How far that lead moved.
  float dissimilarity = 0;  ///< See ranking.h.
  int64_t float_class = 0;
  int64_t top_class = -1;  ///< Negative if the scores are unusable.
  bool is_copy = false;    ///< See mark_copies().
};

/// Sums of squares: of the float model's values, and of the differences from them.
struct Power {
  double signal = 0;
  double noise = 0;

  Power& operator+=(const Power& other) {
    signal += other.signal;
    noise += other.noise;
    return *this;
  }
  /// Noise over signal, capped so that it can be summed and stored.
  double ratio() const;
};

struct OutputScore {
  Power power;
  double cosine = 1;
  bool same_shape = true;
  bool holds_answers = false;  ///< So that a limit on top-1 covers it.
  std::vector<Power> channels;
};

/// The caller's own score, of the float model and of this one.
struct OwnResult {
  double reference = 0;
  double value = 0;
  double span = 1;  ///< See OwnScore.
};

/// One sample's comparison. Scores are kept per sample so that sums have a fixed order.
struct Score {
  std::vector<Answer> answers;
  std::vector<OutputScore> outputs;  ///< As in Scoring::outputs.
  std::optional<OwnResult> own;
  std::vector<double> changed_ids;  ///< The share of the values, for each of Scoring::ids.
  bool is_copy = false;
};

using Scores = std::vector<Score>;

/// Marks the sample, or some of its answers, as near-copies of others. Those keep their weight in
/// an estimate, but do not narrow its interval. `new_rows` may be empty for a sample that is all
/// new.
void mark_copies(Score& score, const std::vector<bool>& new_rows);
bool has_copies(const Scores& scores);
Scores without_copies(Scores scores);

/// Whether a row holds probabilities, and not logits.
bool is_distribution(std::span<const float> row);

/// `labels` has one class per answer, or is empty.
Score score(const Scoring& scoring, const Tensors& reference, const Tensors& actual,
            std::span<const int64_t> labels);

}  // namespace onnxtune
