#pragma once

#include "graph/graph.h"
#include "onnxtune/options.h"

namespace onnxtune {

bool changes_interface(const InterfaceOptions& options);

/// Fixes input shapes and chooses outputs, then infers the outputs' shapes again. Takes a tidy
/// model. Throws InputError for a name that the model lacks, or a shape that it does not allow.
Model edit_interface(Model model, const InterfaceOptions& options);

/// Adds the outputs of every node of the main graph after the model's own, with the types and
/// shapes that can be inferred. Takes a tidy model.
Model expose_every_node(Model model);

}  // namespace onnxtune
