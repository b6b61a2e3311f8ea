#pragma once

#include "tasks/metric.h"

// What the metrics of a classifier are made from.

namespace onnxtune::tasks {

/// One row of class scores, against the reference's.
struct Answer {
  int64_t float_class = 0;
  int64_t top_class = -1;   ///< Negative if the scores are unusable.
  float divergence = 0;     ///< KL, from the reference's distribution.
  float margin = 0;         ///< The reference's lead of its first class over its second, in logits.
  float shift = 0;          ///< How far that lead moved.
  float dissimilarity = 0;  ///< See stats/ranking.h.
  std::optional<int64_t> label;
  /// The answer is a set of classes. The numbers above then only say which sets are equal.
  bool is_set = false;

  bool agrees() const { return top_class == float_class; }
};

constexpr std::string_view kAnswers = "answers";

/// KL from the first row's distribution to the second's. One score decides between two classes. It
/// is very large where the second is empty or unusable.
float divergence_of(std::span<const float> reference, std::span<const float> actual,
                    bool probabilities);

using ClassSet = std::vector<int64_t>;

/// For each row, the classes that it decides for: one, unless it is multi-label.
std::vector<ClassSet> decided_classes(const Classifier& classifier, const Tensor& output);
/// The same from the labels; empty if the example has none.
std::vector<ClassSet> labelled_classes(const Task& task, const data::Example& example);
/// Whether labels may be rows of a 0 or a 1 for each class.
bool is_multi_hot(std::span<const int64_t> labels, size_t classes);

/// Empty for a model that is no classifier.
std::span<const Answer> answers_of(const Score& score);
std::vector<Answer> all_answers(StatsList stats);

class AnswerMetric : public Metric {
 public:
  using Metric::Metric;

  bool applies(const Task& task) const override { return task.classifier.output.has_value(); }
  const Metric& for_limit(const Task& task, const std::string& model) const override;
  std::string_view statistic() const override { return kAnswers; }
  Stats observe(const Observation& seen) const override;
  std::optional<float> margin(const Stats& stats) const override;

 protected:
  static double mean(StatsList stats, float Answer::* field);
};

}  // namespace onnxtune::tasks
