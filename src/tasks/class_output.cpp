#include <algorithm>
#include <cmath>

#include "tasks/answers.h"
#include "tasks/heads.h"
#include "tasks/state.h"

// Which output holds a classifier's scores.

namespace onnxtune::tasks {
namespace {

/// Where two models should be equal, nothing but a few figures depends on the choice.
constexpr size_t kComparedSamples = 32;

/// Of [N, C], with any further axes of size 1; or of [C]. Otherwise 0.
size_t class_count(const Tensor& output) {
  if (!is_floating(output.type()) || output.rank() == 0 || output.size() == 0) return 0;
  if (output.rank() == 1) return output.size();
  const size_t row = output.size() / output.dim(0);
  const auto inner = std::span(output.shape()).subspan(1);
  return std::ranges::contains(inner, static_cast<int64_t>(row)) ? row : 0;
}

/// In nats from the uniform distribution. Values from 0 to 1 cannot pass 0.13.
constexpr double kFlatSoftmax = 0.15;

double softmax_distance_from_uniform(std::span<const float> logits) {
  const double top = std::ranges::max(logits);
  double total = 0;
  double weighted = 0;
  for (const float logit : logits) {
    const double shifted = std::max(logit - top, -1e4);
    total += std::exp(shifted);
    weighted += std::exp(shifted) * shifted;
  }
  return weighted / total - std::log(total / static_cast<double>(logits.size()));
}

struct ClassEvidence {
  size_t classes = 0;
  bool probabilities = true;
  bool in_unit_range = true;
  bool sorted = true;      ///< As TopK gives them, where the first entry always wins.
  bool flat = false;       ///< Of rank 1, which may as well be one score for each row of a batch.
  double beyond_flat = 0;  ///< Summed over the rows.

  void add(const Tensor& output) {
    if (class_count(output) != classes) classes = 0;
    if (classes == 0) return;
    flat = output.rank() == 1;
    const Tensor floats = convert(output, DataType::kFloat);
    for (size_t start = 0; start < floats.size(); start += classes) {
      const auto row = floats.values<float>().subspan(start, classes);
      probabilities = probabilities && is_distribution(row);
      in_unit_range = in_unit_range && std::ranges::min(row) >= 0 && std::ranges::max(row) <= 1;
      sorted = sorted && std::ranges::is_sorted(row, std::greater());
      beyond_flat += softmax_distance_from_uniform(row) - kFlatSoftmax;
    }
  }

  bool plausible() const { return classes >= 2 && (probabilities || (!sorted && !flat)); }
};

/// Why an output is not looked at; empty if it is.
std::string_view other_meaning(const TaskEvidence& evidence, size_t output) {
  if (const std::optional<Role> role = evidence.given_role(output))
    return role == Role::kClasses ? "" : to_string(*role);
  if (may_be_state(evidence.signature, output)) return "state";
  return is_embedding(evidence, output) ? "an embedding" : "";
}

Classifier classifier_in(const TaskEvidence& evidence, size_t output, const ClassEvidence& rows) {
  const data::Example first = evidence.example(0);
  const std::span<const int64_t> labels = data::classes_of(first.truth);
  const bool has_label_for_each_score =
      is_multi_hot(labels, rows.classes) && labels.size() == evidence.reference(0)[output].size();
  const bool multi_label = rows.classes == 1 || has_label_for_each_score ||
                           evidence.hints.config.multi_label ||
                           evidence.has_truth(data::kClassSetField);
  return {.output = output,
          .classes = rows.classes,
          .gives_probabilities = multi_label ? rows.in_unit_range : rows.probabilities,
          .has_flat_softmax = !multi_label && rows.beyond_flat < 0,
          .multi_label = multi_label};
}

}  // namespace

Classifier find_classifier(const TaskEvidence& evidence) {
  const std::vector<ValueInfo>& outputs = evidence.signature.outputs;
  const Tensors first = evidence.reference(0);
  std::vector<ClassEvidence> all;
  std::vector<std::string> described;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string_view other = other_meaning(evidence, i);
    all.push_back(
        {!other.empty() || is_sequence(outputs[i], first[i]) ? 0 : class_count(first[i])});
    described.push_back(
        text("'{}' is {}", outputs[i].name, other.empty() ? describe(outputs[i]) : other));
  }
  const size_t samples =
      evidence.expects_equality ? std::min(evidence.samples, kComparedSamples) : evidence.samples;
  const auto has_classes = [](const ClassEvidence& rows) { return rows.classes > 0; };
  for (size_t sample = 0; sample < samples && std::ranges::any_of(all, has_classes); ++sample) {
    const Tensors tensors = evidence.reference(sample);
    for (size_t i = 0; i < all.size(); ++i) all[i].add(tensors[i]);
  }
  for (size_t i = 0; i < all.size(); ++i) {
    if (evidence.given_role(i) != Role::kClasses) continue;
    if (all[i].classes == 0) throw unfit_role(evidence, i, "a row of scores for each sample");
    return classifier_in(evidence, i, all[i]);
  }
  const bool any_probabilities = std::ranges::any_of(
      all, [](const ClassEvidence& output) { return output.plausible() && output.probabilities; });

  Classifier found{.problem =
                       text("no output is a row of class scores ({})", join_some(described, 3))};
  std::vector<std::string> names;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i].plausible() || all[i].probabilities != any_probabilities) continue;
    names.push_back("'" + outputs[i].name + "'");
    found = classifier_in(evidence, i, all[i]);
  }
  if (names.size() < 2) return found;
  return {.problem = text("several outputs could be the class scores ({})", join_some(names))};
}

}  // namespace onnxtune::tasks
