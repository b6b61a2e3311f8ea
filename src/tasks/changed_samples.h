#pragma once

#include "tasks/answers.h"

namespace onnxtune::tasks {

struct ChangedSample {
  size_t sample = 0;
  std::optional<Answer> answer;  ///< The one of its answers that changed most.
  double noise = 0;              ///< Over signal, of its worst output.
};

/// The few that changed most: by changed answers and then divergence, or else by noise.
std::vector<ChangedSample> most_changed(const Scores& scores, std::span<const size_t> samples,
                                        bool by_answers);

}  // namespace onnxtune::tasks
