#include "tasks/answers.h"

#include <algorithm>
#include <cmath>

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

Answer compare_rows(ScoreRow reference, ScoreRow actual) {
  const size_t first = top_class(reference);
  Answer answer{.float_class = static_cast<int64_t>(first)};
  const auto unusable = [](float value) { return std::isnan(value) || value == INFINITY; };
  if (actual.size() != reference.size() || std::ranges::any_of(actual, unusable)) {
    answer.divergence = answer.shift = kWorstLogit;
    answer.dissimilarity = 100;
    return answer;
  }
  answer.top_class = static_cast<int64_t>(top_class(actual));
  answer.dissimilarity = static_cast<float>(stats::dissimilarity(reference, actual));

  const bool distribution = is_distribution(reference);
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

bool is_same_or_nan(float first, float second) {
  return first == second || (std::isnan(first) && std::isnan(second));
}

}  // namespace

std::span<const Answer> answers_of(const Score& score) {
  const auto found = score.stats.find(kAnswers);
  return found == score.stats.end() ? std::span<const Answer>() : found->second.rows<Answer>();
}

std::vector<Answer> all_answers(StatsList stats) {
  std::vector<Answer> answers;
  for (const Stats* sample : stats) answers.append_range(sample->rows<Answer>());
  return answers;
}

const Metric& AnswerMetric::for_limit(const Task& task, const std::string& model) const {
  if (!task.classifier.output) {
    throw input_error(
        "{}: {}, so there is no top-1 to keep, nor a distribution; use @min-sqnr or @min-cosine, "
        "or name the class scores with @outputs",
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
  const size_t output = seen.task.classifier.output.value_or(0);
  const size_t classes = seen.task.classifier.classes;
  const Tensor reference = convert(seen.reference.at(output), DataType::kFloat);
  const Tensor actual = convert(seen.outputs.at(output), DataType::kFloat);
  const ScoreRow expected = reference.values<float>();
  const ScoreRow got = reference.shape() == actual.shape() ? actual.values<float>() : ScoreRow();
  const bool same = seen.task.expects_equality && std::ranges::equal(expected, got, is_same_or_nan);
  const std::span<const int64_t> labels = data::classes_of(seen.example.truth);

  std::vector<Answer> answers;
  for (size_t row = 0; row < expected.size() / classes; ++row) {
    Answer& answer =
        answers.emplace_back(compare_rows(expected.subspan(row * classes, classes),
                                          got.empty() ? got : got.subspan(row * classes, classes)));
    if (same) answer = {.float_class = answer.float_class, .top_class = answer.float_class};
    if (std::isnan(answer.divergence)) {
      const bool same_row =
          !got.empty() && std::ranges::equal(expected.subspan(row * classes, classes),
                                             got.subspan(row * classes, classes), is_same_or_nan);
      answer.divergence = same_row ? 0 : kWorstLogit;
    }
    if (seen.task.labelled && row < labels.size()) answer.label = labels[row];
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
