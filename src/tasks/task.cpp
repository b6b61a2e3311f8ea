#include "tasks/task.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/state.h"

namespace onnxtune::tasks {
namespace {

/// More channels than this are not watched one by one: the scores would outgrow the outputs.
constexpr size_t kMaxChannels = 512;
/// With fewer ids in a sample, most probes would change none.
constexpr size_t kDenseIds = 256;

/// [N, C, H, W], [N, C, anchors] or [..., C]: whichever of the two axes is the shorter.
size_t channel_axis(const Tensor& output) {
  const size_t last = output.rank() - 1;
  if (output.rank() == 4) return output.dim(last) <= 4 && output.dim(1) > 4 ? last : 1;
  return output.rank() == 3 && output.dim(last) > kMaxChannels ? 1 : last;
}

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

/// Engines pack a sequence of float tensors as [elements, rows, values].
bool is_sequence(const ValueInfo& declared, const Tensor& output) {
  return declared.is_container() && output.rank() == 3;
}

struct ClassEvidence {
  size_t classes = 0;
  bool probabilities = true;
  bool sorted = true;      ///< As TopK gives them, where the first entry always wins.
  bool flat = false;       ///< Of rank 1, which may as well be one score for each row of a batch.
  double beyond_flat = 0;  ///< Summed over the rows.

  void add(const Tensor& output) {
    if (class_count(output) != classes) classes = 0;
    if (classes < 2) return;
    flat = output.rank() == 1;
    const Tensor floats = convert(output, DataType::kFloat);
    for (size_t start = 0; start < floats.size(); start += classes) {
      const auto row = floats.values<float>().subspan(start, classes);
      probabilities = probabilities && is_distribution(row);
      sorted = sorted && std::ranges::is_sorted(row, std::greater());
      beyond_flat += softmax_distance_from_uniform(row) - kFlatSoftmax;
    }
  }

  bool plausible() const { return classes >= 2 && (probabilities || (!sorted && !flat)); }
};

}  // namespace

bool holds_ids(const Tensor& output) {
  return output.type() == DataType::kBool || output.type() == DataType::kString ||
         (!is_floating(output.type()) && element_size(output.type()) > 1);
}

bool is_distribution(std::span<const float> row) {
  return std::ranges::all_of(row, [](float value) { return value >= 0; }) &&
         std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 2e-3;
}

Classifier find_classifier(const Signature& signature, size_t samples,
                           const ReferenceOutputs& reference) {
  const std::vector<ValueInfo>& outputs = signature.outputs;
  std::vector<ClassEvidence> evidence;
  std::vector<std::string> described;
  for (const Tensor& output : reference(0)) {
    const size_t i = evidence.size();
    const bool state = is_state(signature, i);
    evidence.push_back({state || is_sequence(outputs[i], output) ? 0 : class_count(output)});
    described.push_back(
        text("'{}' is {}", outputs[i].name, state ? "state" : describe(outputs[i])));
  }
  for (size_t sample = 0; sample < samples; ++sample) {
    const Tensors tensors = reference(sample);
    for (size_t i = 0; i < tensors.size(); ++i) evidence[i].add(tensors[i]);
  }
  const bool any_probabilities = std::ranges::any_of(evidence, [](const ClassEvidence& output) {
    return output.plausible() && output.probabilities;
  });

  Classifier found{.problem =
                       text("no output is a row of class scores ({})", join_some(described, 3))};
  std::vector<std::string> names;
  for (size_t i = 0; i < evidence.size(); ++i) {
    if (!evidence[i].plausible() || evidence[i].probabilities != any_probabilities) continue;
    names.push_back("'" + outputs[i].name + "'");
    found = {i, evidence[i].classes, any_probabilities, "", evidence[i].beyond_flat < 0};
  }
  if (names.size() < 2) return found;
  return {.problem = text("several outputs could be the class scores ({})", join_some(names))};
}

Task infer_task(const Signature& signature, size_t samples, const ReferenceOutputs& reference) {
  Task task{signature.outputs};
  const Tensors first = reference(0);
  for (size_t index = 0; index < first.size(); ++index) {
    const Tensor& output = first[index];
    if (!output.defined()) continue;
    if (holds_ids(output)) {
      task.ids.push_back(index);
    } else if (is_sequence(task.outputs[index], output)) {
      // The whole also covers the elements that only other samples have.
      task.signals.push_back({index});
      for (size_t element = 0; element < std::min(output.dim(0), kMaxChannels); ++element)
        task.signals.push_back({.index = index, .element = element});
    } else if (output.rank() >= 2 && output.dim(channel_axis(output)) <= kMaxChannels) {
      task.signals.push_back({index, channel_axis(output), output.dim(channel_axis(output))});
    } else {
      task.signals.push_back({index});
    }
  }
  if (task.signals.empty() && task.ids.empty())
    throw input_error("the model has no tensor output to compare; name inner ones with @outputs");
  task.ranks_by_ids = task.signals.empty() && std::ranges::all_of(task.ids, [&](size_t id) {
                        return first[id].size() >= kDenseIds;
                      });
  task.classifier = find_classifier(signature, samples, reference);
  return task;
}

}  // namespace onnxtune::tasks
