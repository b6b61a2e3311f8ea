#include "tasks/changed_samples.h"

#include <algorithm>

#include "tasks/signals.h"

namespace onnxtune::tasks {

namespace {

std::optional<Share> share_of_answers(const Score& score, const Task& task) {
  if (!task.detector && !task.positions && !task.predicts_tokens) return std::nullopt;
  return score.stats.find(metric_for(task, agreement_info()).statistic())->second.rows<Share>()[0];
}

}  // namespace

std::optional<double> changed_answers(const Score& score, const Task& task) {
  return share_of_answers(score, task).transform([](Share own) {
    return share_used(own.changed, own.total);
  });
}

std::vector<ChangedSample> most_changed(const Scores& scores, std::span<const size_t> samples,
                                        const Task& task, bool by_answers) {
  constexpr size_t kShownSamples = 8;
  const auto change_of = [](const Answer& answer) {
    return std::pair(!answer.agrees(), answer.divergence);
  };
  std::vector<ChangedSample> changed;
  for (size_t i = 0; i < scores.size(); ++i) {
    ChangedSample entry{.sample = samples[i], .answers = share_of_answers(scores[i], task)};
    for (const SignalScore& signal : signals_of(scores[i]))
      entry.noise = std::max(entry.noise, signal.power.ratio());
    if (const std::span<const Answer> answers = answers_of(scores[i]);
        by_answers && !answers.empty())
      entry.answer = *std::ranges::max_element(answers, {}, change_of);
    if (entry.noise > 0 || entry.answers.value_or(Share()).changed > 0) changed.push_back(entry);
  }
  std::ranges::stable_sort(changed, std::greater(), [&](const ChangedSample& entry) {
    return std::tuple(entry.answers.value_or(Share()).changed,
                      change_of(entry.answer.value_or(Answer{.top_class = 0})), entry.noise);
  });
  changed.resize(std::min(changed.size(), kShownSamples));
  return changed;
}

}  // namespace onnxtune::tasks
