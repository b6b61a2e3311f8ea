#include <cmath>
#include <ranges>

#include "tasks/heads.h"
#include "tasks/state.h"

// Which outputs are embeddings.

namespace onnxtune::tasks {
namespace {

/// Shorter vectors of length 1 are directions or rotations.
constexpr size_t kLeastWidth = 8;

bool has_vectors(const Tensor& output) {
  return is_floating(output.type()) && output.rank() >= 2 && output.size() > 0;
}

bool has_unit_rows(const Tensor& output) {
  if (output.rank() != 2 || output.dim(1) < kLeastWidth) return false;
  const Tensor floats = convert(output, DataType::kFloat);
  return std::ranges::all_of(std::views::chunk(floats.values<float>(), output.shape()[1]),
                             [](std::span<const float> row) {
                               double power = 0;
                               for (const double value : row) power += value * value;
                               // A sure answer's probabilities have a length of 1 too.
                               return std::abs(power - 1) < 4e-3 && !is_distribution(row);
                             });
}

}  // namespace

bool is_embedding(const TaskEvidence& evidence, size_t output) {
  if (const std::optional<Role> role = evidence.given_role(output)) return role == Role::kEmbedding;
  const ValueInfo& info = evidence.signature.outputs[output];
  const Tensor first = evidence.reference(0)[output];
  if (!has_vectors(first) || first.rank() > 3 || info.is_container ||
      state_input(evidence.signature, evidence.hints.options, output) ||
      is_named(info, {"logit", "prob", "score", "class"}))
    return false;
  if (is_named(info, {"embed", "pooler", "last_hidden_state"})) return true;
  if (evidence.has_truth(data::kSimilarityField)) return first.shape().back() > 1;
  for (size_t i = 0; i < std::min(evidence.samples, kFormSamples); ++i) {
    if (!has_unit_rows(evidence.reference(i)[output])) return false;
  }
  return true;
}

std::optional<EmbeddingHead> find_embedding(const TaskEvidence& evidence) {
  const Tensors first = evidence.reference(0);
  const std::optional<Pooling> asked = evidence.hints.options.pooling;
  std::optional<size_t> best;
  // BERT's pooler was trained for another task, so a sentence's vector comes from its tokens'.
  const auto merit = [&](size_t i) {
    const bool has_tokens = first[i].rank() == 3;
    return std::tuple(evidence.given_role(i).has_value(), asked && has_tokens,
                      !is_named(evidence.signature.outputs[i], {"pooler"}), !has_tokens);
  };
  for (size_t i = 0; i < evidence.signature.outputs.size(); ++i) {
    if (!is_embedding(evidence, i)) continue;
    if (!has_vectors(first[i])) throw unfit_role(evidence, i, "a vector of floats for each sample");
    if (!best || merit(i) > merit(*best)) best = i;
  }
  if (best)
    return EmbeddingHead{*best,
                         asked.value_or(evidence.hints.config.pooling.value_or(Pooling::kMean))};
  if (evidence.has_truth(data::kSimilarityField) && is_floating(first[0].type()) &&
      first[0].size() == 1 && !evidence.given_role(0))
    return EmbeddingHead{.is_score = true};
  return std::nullopt;
}

}  // namespace onnxtune::tasks
