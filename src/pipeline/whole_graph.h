#pragma once

#include "graph/load.h"
#include "pipeline/stepper.h"

namespace onnxtune::pipeline {

/// One graph that stands for all those of a model, and gives the logits of a whole text. With an
/// encoder, it takes that one's inputs, and then the decoder's tokens. Without, it takes the first
/// graph's. The graphs are tidy. Throws InputError.
graph::Model whole_graph(std::span<const graph::Model> graphs, bool has_encoder);

}  // namespace onnxtune::pipeline
