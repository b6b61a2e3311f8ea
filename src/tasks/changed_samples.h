#pragma once

#include "tasks/answers.h"

namespace onnxtune::tasks {

struct ChangedSample {
  size_t sample = 0;
  std::optional<Answer> answer;  ///< The one of its answers that changed most.
  std::optional<Share> answers;  ///< Of its boxes, tokens or pixels.
  double noise = 0;              ///< Over signal, of its worst output.
};

/// The share of a sample's boxes, tokens or pixels that changed; nothing if it has no such answers.
std::optional<double> changed_answers(const Score& score, const Task& task);

/// The few that changed most: by changed answers and then divergence, or else by noise.
std::vector<ChangedSample> most_changed(const Scores& scores, std::span<const size_t> samples,
                                        const Task& task, bool by_answers);

}  // namespace onnxtune::tasks
