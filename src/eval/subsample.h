#pragma once

#include <span>
#include <vector>

#include "data/splits.h"
#include "tasks/score.h"

namespace onnxtune::eval {

/// The samples of a split that a plan is run on, and how they stand for the rest.
class Subsample {
 public:
  /// Every sample.
  explicit Subsample(data::Samples samples, size_t first_look = 64);

  /// Answers flip where the float model's margin is narrow. So of `by_margin`, narrowest first,
  /// this takes the first `close`, and a few of the others.
  static Subsample of_close_calls(const data::Samples& by_margin, size_t close);

  /// In the order in which to run them.
  std::span<const size_t> samples() const { return samples_; }
  /// How many of those give a rough idea.
  size_t first_look() const { return first_look_; }
  Subsample first_look_only() const;

  /// From the scores of the first of samples(), scores that are distributed like the split's: a
  /// sample that was not run takes that of the one nearest in margin.
  tasks::Scores complete(tasks::Scores measured) const;

 private:
  data::Samples samples_;
  size_t first_look_;
  std::vector<size_t> ranks_;  ///< Of each of samples_, by margin. Empty if none is left out.
  size_t split_size_ = 0;
};

}  // namespace onnxtune::eval
