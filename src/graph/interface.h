#pragma once

#include <unordered_map>

#include "graph/graph.h"
#include "onnxtune/options.h"

namespace onnxtune::graph {

bool changes_interface(const InterfaceOptions& options);

/// Fixes input shapes and chooses outputs, then infers the outputs' shapes again. Takes a tidy
/// model. Throws InputError for a name that the model lacks, or a shape that it does not allow.
Model edit_interface(Model model, const InterfaceOptions& options);

/// Adds those of `values` that are no outputs yet after the model's own, with the types and shapes
/// that can be inferred. Takes a tidy model.
Model add_outputs(Model model, const std::vector<std::string>& values);

/// The same for the outputs of every node of the main graph.
Model expose_every_node(Model model);

/// What can be inferred about each input and activation of the main graph, by name.
std::unordered_map<std::string, ValueInfo> infer_values(const Model& model);

}  // namespace onnxtune::graph
