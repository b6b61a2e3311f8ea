#include <algorithm>
#include <ranges>
#include <utility>

#include "tasks/answers.h"
#include "tasks/label_check.h"

// Whether classes given as labels are a classifier's own.

namespace onnxtune::tasks {
namespace {

struct LabelledSample {
  std::string name;
  std::vector<int64_t> labels;
  std::vector<int64_t> answers;  ///< The reference's.
};

size_t correct_answers(std::span<const LabelledSample> samples) {
  size_t correct = 0;
  for (const LabelledSample& sample : samples) {
    for (const auto [label, answer] : std::views::zip(sample.labels, sample.answers))
      correct += label == answer ? 1 : 0;
  }
  return correct;
}

/// Whether the model is right no more often than if its answers had nothing to do with the samples.
bool is_at_chance(std::span<const LabelledSample> samples, size_t classes) {
  std::map<int64_t, double> labels;
  std::map<int64_t, double> answers;
  size_t count = 0;
  for (const LabelledSample& sample : samples) {
    for (const auto [label, answer] : std::views::zip(sample.labels, sample.answers)) {
      ++labels[label];
      ++answers[answer];
      ++count;
    }
  }
  if (count == 0) return false;
  const auto total = static_cast<double>(count);
  double chance = 1 / static_cast<double>(classes);
  // Always answering the commonest class is chance too, as in Cohen's kappa. That takes enough
  // samples of the other classes to show.
  if (total - std::ranges::max(std::views::values(labels)) >= 10) {
    double coincidence = 0;
    for (const auto& [label, times] : labels) coincidence += times * answers[label] / total / total;
    chance = std::max(chance, coincidence);
  }
  const stats::Interval accuracy =
      stats::proportion_interval(correct_answers(samples), count, 0.95);
  const auto kappa = [&](double share) { return (share - chance) / (1 - chance); };
  // On few answers, a model that is merely weak must be ruled out too.
  return kappa(accuracy.low) < 0.03 && kappa(accuracy.estimate) < 0.12 &&
         (count >= 30 || kappa(accuracy.high) < 0.25);
}

/// Labels that fill only the start of a row of numbers suggest that the row is an embedding.
bool could_be_class_scores(std::span<const LabelledSample> samples, const Classifier& classifier) {
  const auto reaches_far = [&](int64_t label) {
    return std::cmp_greater(2 * (label + 1), classifier.classes);
  };
  return classifier.gives_probabilities || classifier.classes <= 2 ||
         std::ranges::any_of(samples, [&](const LabelledSample& sample) {
           return std::ranges::any_of(sample.labels, reaches_far);
         });
}

std::string cause_of_chance(std::span<const LabelledSample> samples) {
  std::map<int64_t, size_t> by_offset;
  std::map<int64_t, size_t> by_answer;
  std::map<int64_t, std::map<int64_t, size_t>> by_label;
  size_t count = 0;
  for (const LabelledSample& sample : samples) {
    for (const auto [label, answer] : std::views::zip(sample.labels, sample.answers)) {
      ++by_offset[label - answer];
      ++by_answer[answer];
      ++by_label[label][answer];
      ++count;
    }
  }
  const auto most = [](const std::map<int64_t, size_t>& counts) {
    return std::ranges::max(std::views::values(counts));
  };
  size_t renumbered = 0;
  for (const auto& [label, answers] : by_label) renumbered += most(answers);
  // One answer for nearly everything would fit any numbering.
  const bool varies = most(by_answer) * 4 < count * 3;
  for (const int64_t offset : {1, -1}) {
    if (varies && by_offset[offset] * 4 > count && by_offset[offset] > 3 * by_offset[0]) {
      return text("the labels look off by one, since it gets {:.0f}% right if they are {} by 1",
                  100.0 * static_cast<double>(by_offset[offset]) / static_cast<double>(count),
                  offset > 0 ? "lowered" : "raised");
    }
  }
  if (varies && count >= 5 * by_label.size() && renumbered * 10 > count * 7)
    return "its answers follow the labels, so those likely number the classes in another order";
  return blame_preprocessing();
}

std::optional<LabelProblem> class_beyond(const std::string& sample, std::span<const int64_t> labels,
                                         size_t classes) {
  for (const int64_t label : labels) {
    if (label < 0 || std::cmp_greater_equal(label, classes))
      return LabelProblem{
          text("{} has class {}, and the model's are 0 to {}", sample, label, classes - 1)};
  }
  return std::nullopt;
}

LabelProblem find_label_problem(std::span<const LabelledSample> samples,
                                const Classifier& classifier, const LabelSet& set) {
  const size_t classes = std::max<size_t>(classifier.classes, 2);
  if (set.named_classes > 0 && set.named_classes != classes)
    return {text("they name {} classes, and the model has {}", set.named_classes, classes)};
  if (is_at_chance(samples, classes)) {
    if (!could_be_class_scores(samples, classifier)) {
      return {text("the model is near chance on them, so its {} values do not seem to be scores of "
                   "those classes",
                   classes),
              true};
    }
    size_t answers = 0;
    for (const LabelledSample& sample : samples) answers += sample.answers.size();
    return near_chance(
        text("the model gets {} of {} right, which is near chance; {}", correct_answers(samples),
             counted(answers, "label"), cause_of_chance(samples)),
        set);
  }
  for (const auto& [name, labels, answers] : samples) {
    if (const auto problem = class_beyond(name, labels, classes)) return *problem;
    if (labels.size() != answers.size())
      return {text("{} has {} for {}", name, counted(labels.size(), "label"),
                   counted(answers.size(), "answer"))};
  }
  return {};
}

/// A multi-label model may well give no class, or several, so chance says nothing of it.
LabelProblem check_class_sets(const Task& task, const TaskEvidence& evidence) {
  const size_t classes = task.classifier.classes;
  for (size_t i = 0; i < evidence.samples; ++i) {
    const data::Example example = evidence.example(i);
    const std::vector<ClassSet> sets = labelled_classes(task, example);
    if (sets.empty()) return {text("{} has no label", example.name)};
    for (const ClassSet& set : sets) {
      if (const auto problem = class_beyond(example.name, set, classes)) return *problem;
    }
  }
  return {};
}

}  // namespace

LabelProblem check_classes(Task& task, const TaskEvidence& evidence) {
  const Classifier& classifier = task.classifier;
  if (classifier.multi_label && classifier.classes > 1) return check_class_sets(task, evidence);
  std::vector<LabelledSample> samples;
  for (size_t i = 0; i < evidence.samples; ++i) {
    const data::Example example = evidence.example(i);
    const std::vector<ClassSet> answers =
        decided_classes(classifier, evidence.reference(i).at(classifier.output.value_or(0)));
    samples.push_back({example.name,
                       {std::from_range, data::classes_of(example.truth)},
                       {std::from_range, std::views::join(answers)}});
  }
  if (evidence.labels.may_count_background) {
    std::vector<LabelledSample> lowered = samples;
    for (LabelledSample& sample : lowered) {
      for (int64_t& label : sample.labels) --label;
    }
    if (correct_answers(lowered) > correct_answers(samples)) {
      samples = std::move(lowered);
      task.label_offset = -1;
    }
  }
  return find_label_problem(samples, classifier, evidence.labels);
}

}  // namespace onnxtune::tasks
