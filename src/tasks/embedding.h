#pragma once

#include "tasks/metric.h"

namespace onnxtune::tasks {

/// The mean cosine of each text's vector with the reference's, after pooling. The task must have
/// an embedding.
double pooled_cosine(const Observation& seen);

/// How alike a model finds the two texts of a pair; nothing if the outputs are not of a pair.
std::optional<double> pair_similarity(const EmbeddingHead& head, const data::Example& example,
                                      const Tensors& outputs);

}  // namespace onnxtune::tasks
