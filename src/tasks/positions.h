#pragma once

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// The scores that an output has at each of its positions, in their order in memory.
class PositionScores {
 public:
  /// An output that does not fit the head has no positions.
  PositionScores(const PositionHead& head, const Tensor& output);

  size_t size() const { return size_; }
  void read(size_t position, std::vector<float>& scores) const;
  /// Negative where a score is NaN.
  int32_t class_for(std::span<const float> scores) const;
  std::vector<int32_t> classes() const;

 private:
  PositionHead head_;
  Tensor floats_;
  size_t stride_ = 1;  ///< Between the scores of one position.
  size_t size_ = 0;
};

/// Of the example's tokens, if it has that many; otherwise empty.
/// Of text that comes as words, only the first token of each counts, as it gives the word's tag.
std::vector<int64_t> token_mask(const data::Example& example, size_t positions);

}  // namespace onnxtune::tasks
