#pragma once

#include "tasks/infer.h"

// Which outputs give a model's answers. Each function passes over the outputs that were given
// another role, and throws InputError for one that was given its role and cannot have it.

namespace onnxtune::tasks {

/// Probabilities win over other rows of numbers. If that leaves several, none is chosen: agreement
/// on the wrong one would prove nothing. State and embeddings are never chosen.
Classifier find_classifier(const TaskEvidence& evidence);

/// Of tokens, or of pixels.
std::optional<PositionHead> find_positions(const TaskEvidence& evidence, Role role);
/// For an output that is known to have that role, which may also be kClasses.
PositionHead positions_in(const TaskEvidence& evidence, size_t output, Role role);

bool is_embedding(const TaskEvidence& evidence, size_t output);
std::optional<EmbeddingHead> find_embedding(const TaskEvidence& evidence);

std::optional<DetectorHead> find_detector(const TaskEvidence& evidence);

/// The outputs whose rows a NonMaxSuppression, a TopK or a NonZero selects.
std::vector<RowSet> find_rows(const TaskEvidence& evidence);

/// Engines pack a sequence of float tensors as [elements, rows, values].
inline bool is_sequence(const ValueInfo& declared, const Tensor& output) {
  return declared.is_container && output.rank() == 3;
}

/// The error for a role that an output cannot have.
InputError unfit_role(const TaskEvidence& evidence, size_t output, std::string_view needs);

/// So many samples are enough to tell what form an output has.
constexpr size_t kFormSamples = 16;

}  // namespace onnxtune::tasks
