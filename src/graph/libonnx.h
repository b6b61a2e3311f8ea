#pragma once

#include <set>

#include "graph/graph.h"

// Passes that libonnx provides. Each throws InputError with libonnx's reason when it fails.

namespace onnxtune::graph {

/// Replaces calls to the model's own functions by their bodies.
Model inline_functions(const Model& model);

/// Rewrites the standard operators for another opset. Nodes must be sorted and named.
Model convert_opset(const Model& model, int64_t opset);

/// The outputs' types and shapes, from the inputs alone, as far as they can be known.
std::vector<ValueInfo> infer_outputs(Model model);

/// The type variable of each input and output of a node. Those with the same one have one type.
struct TypeRule {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  bool first_output_takes_half = false;
};

/// Empty unless the node is a standard operator with inputs.
TypeRule type_rule(const Node& node, int64_t opset);

/// The names of a standard operator's attributes and inputs, in any opset; nothing for no operator.
std::optional<std::set<std::string>> parameter_names(const std::string& op);

/// Where a node has the input of that name, or would have it.
std::optional<size_t> input_named(const Node& node, int64_t opset, const std::string& name);
/// Of a number or a string that the specification gives a default.
std::optional<Attribute> default_attribute(const Node& node, int64_t opset,
                                           const std::string& name);

/// The type of the tensors in a sequence, a map or an optional value, at any depth.
DataType contained_type(const ValueInfo& container);

/// Empty if there is no such key.
std::string metadata(const Model& model, const std::string& key);
void set_metadata(Model& model, const std::string& key, const std::string& value);

/// The specification's checker, with type and shape inference. It is stricter than runtimes are.
void check_conformance(const Model& model);

}  // namespace onnxtune::graph
