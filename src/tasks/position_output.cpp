#include <cmath>

#include "tasks/heads.h"
#include "tasks/positions.h"
#include "tasks/state.h"

// Which output has an answer for each token or pixel.

namespace onnxtune::tasks {
namespace {

/// The last axis for tokens. For pixels, the one that leaves a map with the image's proportions; if
/// both do, the one where the image has its channels.
size_t class_axis_of(const Tensor& output, Role role, const Tensors& feed) {
  const size_t last = output.rank() - 1;
  if (role != Role::kPixels) return last;
  const auto image = std::ranges::find(feed, 4, &Tensor::rank);
  if (image == feed.end()) return output.dim(1) <= output.dim(last) ? 1 : last;
  const auto slope = [](const Tensor& tensor, size_t height_axis) {
    return std::log(static_cast<double>(tensor.dim(height_axis)) /
                    static_cast<double>(tensor.dim(height_axis + 1)));
  };
  const bool channels_last = image->dim(3) <= 4;
  const double own = slope(*image, channels_last ? 1 : 2);
  const double lead = std::abs(slope(output, 1) - own) - std::abs(slope(output, 2) - own);
  constexpr double kRounding = 0.1;  // Strides round a map's sides.
  return (std::abs(lead) < kRounding ? channels_last : lead < 0) ? last : 1;
}

bool gives_probabilities(const PositionHead& head, const Tensor& output) {
  const PositionScores scores(head, output);
  std::vector<float> row;
  for (size_t position = 0; position < scores.size(); ++position) {
    scores.read(position, row);
    if (head.scores == 1 ? row[0] < 0 || row[0] > 1 : !is_distribution(row)) return false;
  }
  return true;
}

bool has_form(const Tensor& output, Role role) {
  if (!output.is_plain() || output.size() == 0) return false;
  const size_t rank = output.rank();
  if (!is_floating(output.type()))
    return role == Role::kTokens ? rank == 2 : rank == 3 || rank == 4;
  return role == Role::kTokens ? rank == 3 : rank == 4 || (rank == 3 && output.dim(0) == 1);
}

/// Whether it has a position for each entry of an input of integers.
bool follows_tokens(const TaskEvidence& evidence, const Tensor& output) {
  return std::ranges::any_of(evidence.feed, [&](const Tensor& input) {
    return holds_ids(input) && input.rank() == 2 && input.dim(0) == output.dim(0) &&
           input.dim(1) == output.dim(1);
  });
}

/// Without labels, a map of floats may be anything, such as features, depth or a picture.
bool seems_to_answer(const TaskEvidence& evidence, const PositionHead& head, const Tensor& output,
                     Role role) {
  const ValueInfo& info = evidence.signature.outputs[head.output];
  const std::string& architecture = evidence.hints.config.architecture;
  if (role == Role::kTokens ? evidence.has_truth(data::kTagsField)
                            : static_cast<bool>(evidence.example(0).read_mask))
    return true;
  if (head.scores < 2) return false;
  if (role == Role::kPixels) {
    return head.gives_probabilities || architecture.ends_with("SemanticSegmentation") ||
           is_named(info, {"logit", "seg"});
  }
  return head.gives_probabilities || architecture.ends_with("TokenClassification") ||
         (is_named(info, {"logit"}) &&
          (follows_tokens(evidence, output) || architecture.ends_with("CTC") ||
           architecture.ends_with("LM")));
}

}  // namespace

PositionHead positions_in(const TaskEvidence& evidence, size_t output, Role role) {
  const Tensor first = evidence.reference(0)[output];
  if (role == Role::kClasses ? !first.is_plain() || first.size() == 0 || first.rank() == 0
                             : !has_form(first, role)) {
    throw unfit_role(evidence, output,
                     role == Role::kClasses  ? "a row of scores for each sample"
                     : role == Role::kTokens ? "[batch, tokens, classes]"
                                             : "[batch, classes, height, width]");
  }
  PositionHead head{output};
  if (!is_floating(first.type())) return head;
  head.class_axis =
      role == Role::kPixels && first.rank() == 3 ? 0 : class_axis_of(first, role, evidence.feed);
  head.scores = first.dim(head.class_axis);
  head.gives_probabilities = true;
  for (size_t i = 0; i < std::min(evidence.samples, kFormSamples) && head.gives_probabilities; ++i)
    head.gives_probabilities = gives_probabilities(head, evidence.reference(i)[output]);
  return head;
}

std::optional<PositionHead> find_positions(const TaskEvidence& evidence, Role role) {
  const Tensors first = evidence.reference(0);
  for (size_t i = 0; i < evidence.signature.outputs.size(); ++i) {
    if (evidence.given_role(i) == role) return positions_in(evidence, i, role);
  }
  for (size_t i = 0; i < evidence.signature.outputs.size(); ++i) {
    if (evidence.given_role(i) || !has_form(first[i], role) ||
        evidence.signature.outputs[i].is_container || may_be_state(evidence.signature, i) ||
        is_embedding(evidence, i))
      continue;
    const PositionHead head = positions_in(evidence, i, role);
    if (seems_to_answer(evidence, head, first[i], role)) return head;
  }
  return std::nullopt;
}

}  // namespace onnxtune::tasks
