#include "tasks/label_check.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "stats/intervals.h"

namespace onnxtune::tasks {
namespace {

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
  return text(
      "the likely cause is wrong preprocessing, so check @preprocess, @mean, @std and @bgr");
}

LabelProblem find_label_problem(std::span<const LabelledSample> samples,
                                const Classifier& classifier, size_t named_classes,
                                AtChance at_chance) {
  const size_t classes = classifier.classes;
  if (named_classes > 0 && named_classes != classes)
    return {text("they name {} classes, and the model has {}", named_classes, classes)};
  if (is_at_chance(samples, classes)) {
    if (!could_be_class_scores(samples, classifier)) {
      return {text("the model is near chance on them, so its {} values do not seem to be scores of "
                   "those classes",
                   classes),
              true};
    }
    size_t answers = 0;
    for (const LabelledSample& sample : samples) answers += sample.answers.size();
    const std::string problem =
        text("the model gets {} of {} right, which is near chance; {}", correct_answers(samples),
             counted(answers, "label"), cause_of_chance(samples));
    if (at_chance == AtChance::kReported) return {problem};
    throw input_error("{}; or, if the labels are not for this model, give @no-labels", problem);
  }
  for (const auto& [name, labels, answers] : samples) {
    for (const int64_t label : labels) {
      if (label < 0 || std::cmp_greater_equal(label, classes))
        return {text("{} has class {}, and the model's are 0 to {}", name, label, classes - 1)};
    }
    if (labels.size() != answers.size())
      return {text("{} has {} for {}", name, counted(labels.size(), "label"),
                   counted(answers.size(), "answer"))};
  }
  return {};
}

}  // namespace

LabelledSample labelled_sample(const Task& task, const data::Example& example,
                               const Tensors& reference) {
  LabelledSample sample{example.name, {std::from_range, data::classes_of(example.truth)}};
  const Tensor scores = convert(reference.at(task.classifier.output.value_or(0)), DataType::kFloat);
  for (const auto row :
       std::views::chunk(scores.values<float>(), static_cast<ptrdiff_t>(task.classifier.classes))) {
    if (row.size() == task.classifier.classes)
      sample.answers.push_back(std::ranges::max_element(row) - row.begin());
  }
  return sample;
}

size_t correct_answers(std::span<const LabelledSample> samples) {
  size_t correct = 0;
  for (const LabelledSample& sample : samples) {
    for (const auto [label, answer] : std::views::zip(sample.labels, sample.answers))
      correct += label == answer ? 1 : 0;
  }
  return correct;
}

void warn_of_labels(const Task& task, exec::Warnings& warnings) {
  if (!task.label_problem.reason.empty())
    warnings.warn("the labels are not used: " + task.label_problem.reason);
}

void check_labels(Task& task, std::span<const LabelledSample> samples, size_t named_classes,
                  AtChance at_chance) {
  if (std::ranges::all_of(samples,
                          [](const LabelledSample& sample) { return sample.labels.empty(); }))
    return;
  task.label_problem = find_label_problem(samples, task.classifier, named_classes, at_chance);
  task.labelled = task.label_problem.reason.empty();
}

}  // namespace onnxtune::tasks
