#include "tasks/answers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "stats/ranking.h"

namespace onnxtune::tasks {
namespace {

constexpr float kWorstLogit = 1e4F;

using ScoreRow = std::span<const float>;

std::vector<float> log_probabilities(ScoreRow row, bool distribution) {
  std::vector<float> logs(row.begin(), row.end());
  if (distribution) {
    for (float& value : logs) value = std::log(std::max(value, 1e-30F));
  }
  const float top = std::ranges::max(logs);
  double total = 0;
  for (const float value : logs) total += std::exp(value - top);
  const auto offset = static_cast<float>(std::log(total));
  for (float& value : logs) value = std::max(value - top - offset, -kWorstLogit);
  return logs;
}

size_t top_class(ScoreRow row) { return std::ranges::max_element(row) - row.begin(); }

Answer compare_rows(ScoreRow reference, ScoreRow actual, bool distribution) {
  const size_t first = top_class(reference);
  Answer answer{.float_class = static_cast<int64_t>(first)};
  const auto unusable = [](float value) { return std::isnan(value) || value == INFINITY; };
  if (actual.size() != reference.size() || std::ranges::any_of(actual, unusable)) {
    answer.divergence = answer.shift = kWorstLogit;
    return answer;
  }
  answer.top_class = static_cast<int64_t>(top_class(actual));

  const std::vector<float> p = log_probabilities(reference, distribution);
  const std::vector<float> q = log_probabilities(actual, distribution);
  size_t second = first == 0 ? 1 : 0;
  double divergence = 0;
  for (size_t c = 0; c < p.size(); ++c) {
    // The terms beside -shift sum to zero. They make each class's share positive, so that rounding
    // in the normalisation cannot swamp a small divergence.
    const double shift = std::min(double{q[c]} - p[c], 50.0);
    divergence += std::exp(p[c]) * (std::expm1(shift) - shift);
    if (c != first && p[c] > p[second]) second = c;
  }
  answer.divergence = static_cast<float>(divergence);
  answer.margin = p[first] - p[second];
  answer.shift = std::abs(q[first] - q[second] - answer.margin);
  return answer;
}

float logit_of(float score, const Classifier& classifier) {
  if (!classifier.gives_probabilities) return std::clamp(score, -kWorstLogit, kWorstLogit);
  return std::log(std::max(score, 1e-30F)) - std::log(std::max(1 - score, 1e-7F));
}

ClassSet classes_in(ScoreRow row, const Classifier& classifier) {
  if (!classifier.multi_label) return {static_cast<int64_t>(top_class(row))};
  if (row.size() == 1) return {logit_of(row[0], classifier) > 0 ? 1 : 0};
  ClassSet classes;
  for (int64_t c = 0; c < std::ssize(row); ++c) {
    if (logit_of(row[c], classifier) > 0) classes.push_back(c);
  }
  return classes;
}

/// Each class is a choice between two. The closest of those gives the margin.
Answer compare_decisions(ScoreRow reference, ScoreRow actual, const Classifier& classifier) {
  Answer whole{.top_class = 0, .margin = INFINITY, .is_set = reference.size() > 1};
  for (size_t c = 0; c < reference.size(); ++c) {
    const std::array first{0.0F, logit_of(reference[c], classifier)};
    const std::array second{0.0F, actual.empty() ? NAN : logit_of(actual[c], classifier)};
    const Answer one = compare_rows(first, second, /*distribution=*/false);
    if (!whole.is_set || one.top_class < 0) return one;
    whole.divergence += one.divergence;
    if (!one.agrees()) whole.top_class = 1;
    if (one.margin < whole.margin)
      std::tie(whole.margin, whole.shift) = std::pair(one.margin, one.shift);
  }
  return whole;
}

/// The label of a set is 0 for the reference's set, 1 for the model's, and 2 for any other.
int64_t label_of(const ClassSet& truth, ScoreRow reference, ScoreRow actual,
                 const Classifier& classifier) {
  if (!classifier.multi_label || classifier.classes == 1) return truth.empty() ? 0 : truth.front();
  if (truth == classes_in(reference, classifier)) return 0;
  return !actual.empty() && truth == classes_in(actual, classifier) ? 1 : 2;
}

bool is_same_or_nan(float first, float second) {
  return first == second || (std::isnan(first) && std::isnan(second));
}

}  // namespace

float divergence_of(ScoreRow reference, ScoreRow actual, bool probabilities) {
  if (std::ranges::equal(reference, actual, is_same_or_nan)) return 0;
  const float divergence =
      reference.size() == 1
          ? compare_decisions(reference, actual, {.gives_probabilities = probabilities}).divergence
          : compare_rows(reference, actual, probabilities).divergence;
  return std::isnan(divergence) ? kWorstLogit : divergence;
}

std::vector<ClassSet> decided_classes(const Classifier& classifier, const Tensor& output) {
  const Tensor scores = convert(output, DataType::kFloat);
  std::vector<ClassSet> decided;
  for (size_t start = 0; start + classifier.classes <= scores.size(); start += classifier.classes)
    decided.push_back(
        classes_in(scores.values<float>().subspan(start, classifier.classes), classifier));
  return decided;
}

bool is_multi_hot(std::span<const int64_t> labels, size_t classes) {
  return classes > 1 && !labels.empty() && labels.size() % classes == 0 &&
         std::ranges::all_of(labels, [](int64_t label) { return label == 0 || label == 1; });
}

std::vector<ClassSet> labelled_classes(const Task& task, const data::Example& example) {
  std::vector<ClassSet> all;
  if (example.truth.contains(data::kClassSetField)) {
    const std::set set(std::from_range,
                       data::field_of<int64_t>(example.truth, data::kClassSetField));
    all.emplace_back(set.begin(), set.end());
  }
  const std::span<const int64_t> labels = data::classes_of(example.truth);
  if (const size_t classes = task.classifier.classes;
      task.classifier.multi_label && is_multi_hot(labels, classes)) {
    for (size_t i = 0; i < labels.size(); ++i) {
      if (i % classes == 0) all.emplace_back();
      if (labels[i] == 1) all.back().push_back(static_cast<int64_t>(i % classes));
    }
    return all;
  }
  for (const int64_t label : labels) all.push_back({label + task.label_offset});
  return all;
}

std::span<const Answer> answers_of(const Score& score) {
  const auto found = score.stats.find(kAnswers);
  return found == score.stats.end() ? std::span<const Answer>() : found->second.rows<Answer>();
}

std::vector<Answer> all_answers(StatsList stats) {
  std::vector<Answer> answers;
  for (const Stats* sample : stats)
    answers.insert(answers.end(), sample->rows<Answer>().begin(), sample->rows<Answer>().end());
  return answers;
}

const Metric& AnswerMetric::for_limit(const Task& task, const std::string& model) const {
  if (!task.classifier.output) {
    throw input_error(
        "{}: {}, so there is no top-1 to keep, nor a distribution; use @min-sqnr or @min-cosine, "
        "or name the class scores with @role",
        model, task.classifier.problem);
  }
  // A limit on answers says that the output does hold class scores.
  if (task.label_problem.may_be_embedding) {
    throw input_error(
        "{}: is near chance on the labels; check the preprocessing and the class numbers, or give "
        "@no-labels",
        model);
  }
  return *this;
}

Stats AnswerMetric::observe(const Observation& seen) const {
  const Classifier& classifier = seen.task.classifier;
  const size_t output = classifier.output.value_or(0);
  const size_t classes = classifier.classes;
  const Tensor reference = convert(seen.reference.at(output), DataType::kFloat);
  const Tensor actual = convert(seen.outputs.at(output), DataType::kFloat);
  const ScoreRow expected = reference.values<float>();
  const ScoreRow got = reference.shape() == actual.shape() ? actual.values<float>() : ScoreRow();
  const bool same = seen.task.expects_equality && std::ranges::equal(expected, got, is_same_or_nan);
  const std::vector<ClassSet> labels = labelled_classes(seen.task, seen.example);

  std::vector<Answer> answers;
  for (size_t row = 0; row < expected.size() / classes; ++row) {
    const ScoreRow first = expected.subspan(row * classes, classes);
    const ScoreRow second = got.empty() ? got : got.subspan(row * classes, classes);
    Answer& answer = answers.emplace_back(
        classifier.multi_label ? compare_decisions(first, second, classifier)
                               : compare_rows(first, second, is_distribution(first)));
    answer.dissimilarity = answer.top_class < 0 ? 100
                           : classes == 1 ? 0
                                          : static_cast<float>(stats::dissimilarity(first, second));
    if (same)
      answer = {.float_class = answer.float_class,
                .top_class = answer.float_class,
                .is_set = answer.is_set};
    if (std::isnan(answer.divergence))
      answer.divergence = std::ranges::equal(first, second, is_same_or_nan) ? 0 : kWorstLogit;
    if (seen.task.labelled && row < labels.size())
      answer.label = label_of(labels[row], first, second, classifier);
  }
  return Stats{.by_row = true}.add(std::move(answers));
}

std::optional<float> AnswerMetric::margin(const Stats& stats) const {
  const std::span<const Answer> answers = stats.rows<Answer>();
  if (answers.size() != 1 || std::isnan(answers[0].margin)) return std::nullopt;
  return answers[0].margin;
}

double AnswerMetric::mean(StatsList stats, float Answer::* field) {
  const std::vector<Answer> answers = all_answers(stats);
  double sum = 0;
  for (const Answer& answer : answers) sum += answer.*field;
  return sum / static_cast<double>(std::max<size_t>(answers.size(), 1));
}

}  // namespace onnxtune::tasks
