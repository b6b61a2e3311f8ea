#include "eval/classifier.h"

#include <ranges>
#include <utility>

namespace onnxtune {
namespace {

constexpr std::string_view kMayBeEmbedding = "the model is near chance on them";

/// Of [N, C], with any further axes of size 1; or of [C]. Otherwise 0.
size_t class_count(const Tensor& output) {
  if (!is_floating(output.type()) || output.rank() == 0 || output.size() == 0) return 0;
  if (output.rank() == 1) return output.size();
  const size_t row = output.size() / output.dim(0);
  const auto inner = std::span(output.shape()).subspan(1);
  return std::ranges::contains(inner, static_cast<int64_t>(row)) ? row : 0;
}

struct Evidence {
  size_t classes = 0;
  bool probabilities = true;
  bool sorted = true;  ///< As TopK gives them, where the first entry always wins.
  bool flat = false;   ///< Of rank 1, which may as well be one score for each row of a batch.

  void add(const Tensor& output) {
    if (class_count(output) != classes) classes = 0;
    if (classes < 2) return;
    flat = output.rank() == 1;
    const Tensor floats = convert(output, DataType::kFloat);
    for (size_t start = 0; start < floats.size(); start += classes) {
      const auto row = floats.values<float>().subspan(start, classes);
      probabilities = probabilities && is_distribution(row);
      sorted = sorted && std::ranges::is_sorted(row, std::greater());
    }
  }

  bool plausible() const { return classes >= 2 && (probabilities || (!sorted && !flat)); }
};

/// Whether the model is right no more often than if its answers had nothing to do with the samples.
bool is_at_chance(std::span<const LabelledSample> samples, const Scores& scores, size_t classes) {
  std::map<int64_t, double> labels;
  std::map<int64_t, double> answers;
  size_t right = 0;
  size_t count = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    for (const auto [label, answer] : std::views::zip(samples[i].labels, scores[i].answers)) {
      ++labels[label];
      ++answers[answer.float_class];
      right += answer.float_correct ? 1 : 0;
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
  const Interval accuracy = proportion_interval(right, count, 0.95);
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

std::string cause_of_chance(std::span<const LabelledSample> samples, const Scores& scores) {
  std::map<int64_t, size_t> by_offset;
  std::map<int64_t, size_t> by_answer;
  std::map<int64_t, std::map<int64_t, size_t>> by_label;
  size_t count = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    for (const auto [label, answer] : std::views::zip(samples[i].labels, scores[i].answers)) {
      ++by_offset[label - answer.float_class];
      ++by_answer[answer.float_class];
      ++by_label[label][answer.float_class];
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
  return "the likely cause is wrong preprocessing, so check --preprocess, --mean, --std and --bgr";
}

}  // namespace

Classifier find_classifier(std::span<const ValueInfo> outputs, const TensorStore& results,
                           std::span<const size_t> samples) {
  std::vector<Evidence> evidence;
  for (const Tensor& output : results.get(samples.front()))
    evidence.push_back({class_count(output)});
  for (const size_t sample : samples) {
    const Tensors tensors = results.get(sample);
    for (size_t i = 0; i < tensors.size(); ++i) evidence[i].add(tensors[i]);
  }
  const bool any_probabilities = std::ranges::any_of(
      evidence, [](const Evidence& output) { return output.plausible() && output.probabilities; });

  Classifier found{.problem = "no output is a row of class scores"};
  std::vector<std::string> names;
  for (size_t i = 0; i < evidence.size(); ++i) {
    if (!evidence[i].plausible() || evidence[i].probabilities != any_probabilities) continue;
    names.push_back("'" + outputs[i].name + "'");
    found = {i, evidence[i].classes, any_probabilities, ""};
  }
  if (names.size() < 2) return found;
  return {.problem = text("several outputs could be the class scores ({})", join_some(names))};
}

std::string find_label_problem(std::span<const LabelledSample> samples, const Scores& scores,
                               const Classifier& classifier, size_t named_classes,
                               AtChance at_chance) {
  const size_t classes = classifier.classes;
  if (named_classes > 0 && named_classes != classes)
    return text("they name {} classes, and the model has {}", named_classes, classes);
  const Tally total = tally(scores);
  if (is_at_chance(samples, scores, classes)) {
    if (!could_be_class_scores(samples, classifier)) {
      return text("{}, so its {} values do not seem to be scores of those classes", kMayBeEmbedding,
                  classes);
    }
    std::string problem =
        text("the model gets {} of {} right, which is near chance; {}", total.float_correct,
             counted(total.answers, "label"), cause_of_chance(samples, scores));
    if (at_chance == AtChance::kReported) return problem;
    throw input_error("{}; or, if the labels are not for this model, give --no-labels", problem);
  }
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto& [name, labels] = samples[i];
    for (const int64_t label : labels) {
      if (label < 0 || std::cmp_greater_equal(label, classes))
        return text("{} has class {}, and the model's are 0 to {}", name, label, classes - 1);
    }
    if (labels.size() != scores[i].answers.size()) {
      return text("{} has {} for {}", name, counted(labels.size(), "label"),
                  counted(scores[i].answers.size(), "answer"));
    }
  }
  return {};
}

Budget settle_budget(Budget budget, const Classifier& classifier, bool has_ids, Labels labels,
                     const std::string& label_problem, const std::string& model) {
  const bool labelled = labels == Labels::kPresent;
  if (((budget.min_agreement && !has_ids) || budget.max_accuracy_drop) && !classifier.output) {
    throw input_error(
        "{}: {}, so there is no top-1 to keep; use --min-sqnr or --min-cosine, or name the class "
        "scores with --outputs",
        model, classifier.problem);
  }
  if (budget.max_accuracy_drop && !labelled) {
    if (label_problem.empty()) throw input_error("--max-accuracy-drop needs labels; give --labels");
    throw input_error("--max-accuracy-drop cannot use these labels: {}", label_problem);
  }
  // A limit on top-1 says that the output does hold class scores.
  if (budget.min_agreement && label_problem.starts_with(kMayBeEmbedding)) {
    throw input_error(
        "{}: is near chance on the labels; check the preprocessing and the class numbers, or give "
        "--no-labels",
        model);
  }
  if (has_limit(budget)) return budget;
  if (labelled || classifier.gives_probabilities) {
    budget.min_agreement = kDefaultAgreement;
  } else {
    budget.min_sqnr = kDefaultSqnr;
  }
  return budget;
}

}  // namespace onnxtune
