#include "tasks/changed_samples.h"

#include <algorithm>

#include "tasks/signals.h"

namespace onnxtune::tasks {

std::vector<ChangedSample> most_changed(const Scores& scores, std::span<const size_t> samples,
                                        bool by_answers) {
  constexpr size_t kShownSamples = 8;
  const auto change_of = [](const Answer& answer) {
    return std::pair(!answer.agrees(), answer.divergence);
  };
  std::vector<ChangedSample> changed;
  for (size_t i = 0; i < scores.size(); ++i) {
    ChangedSample entry{.sample = samples[i]};
    for (const SignalScore& signal : signals_of(scores[i]))
      entry.noise = std::max(entry.noise, signal.power.ratio());
    if (const std::span<const Answer> answers = answers_of(scores[i]);
        by_answers && !answers.empty())
      entry.answer = *std::ranges::max_element(answers, {}, change_of);
    if (entry.noise > 0) changed.push_back(entry);
  }
  std::ranges::stable_sort(changed, std::greater(), [&](const ChangedSample& entry) {
    return std::pair(change_of(entry.answer.value_or(Answer{.top_class = 0})), entry.noise);
  });
  changed.resize(std::min(changed.size(), kShownSamples));
  return changed;
}

}  // namespace onnxtune::tasks
