#include "eval/classifier.h"

namespace onnxtune {
namespace {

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

}  // namespace onnxtune
