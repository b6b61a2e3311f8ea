#include "graph/interface.h"

#include "graph/libonnx.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

void fix_shape(Graph& graph, const std::string& name, const Shape& shape) {
  auto input = std::ranges::find(graph.inputs, name, &ValueInfo::name);
  if (name.empty() && graph.inputs.size() == 1) input = graph.inputs.begin();
  if (input == graph.inputs.end()) {
    throw input_error("@shape needs one of the inputs ({}), as in NAME:1x3x224x224",
                      join_some(value_names(graph.inputs)));
  }
  if (!input->allows(shape) || std::ranges::any_of(shape, [](int64_t size) { return size < 1; })) {
    throw input_error("@shape {} does not fit input '{}', which is {}", to_string(shape),
                      input->name, describe(*input));
  }
  input->dims = fixed_dims(shape);
}

/// False for the shapes, indices and scales that only say what to do with the first input.
bool is_data(const Node& node, const std::string& value) {
  return value == node.input(0) ||
         !node.named({"Reshape", "Expand", "Tile", "Pad", "Slice", "Split", "Squeeze", "Unsqueeze",
                      "Resize", "Upsample", "TopK"});
}

/// The outputs that are left when the last nodes of an operator, and all after them, are dropped.
std::vector<std::string> outputs_before(const Graph& graph, const std::string& op) {
  const Wiring wiring(graph);
  const std::vector<Node>& nodes = graph.nodes;
  std::vector<bool> leads_to_op(nodes.size());
  std::vector<bool> dropped(nodes.size());
  for (size_t i = nodes.size(); i-- > 0;) {
    dropped[i] = nodes[i].op == op && !leads_to_op[i];
    if (nodes[i].op != op && !leads_to_op[i]) continue;
    for (const std::string& value : reads(nodes[i])) {
      if (const auto producer = wiring.producer(value)) leads_to_op[*producer] = true;
    }
  }
  std::vector<std::string> names;
  const auto is_dropped = [&](const std::string& value) {
    const auto producer = wiring.producer(value);
    return producer && dropped[*producer];
  };
  const auto keep = [&](const std::string& value) {
    if (!std::ranges::contains(names, value)) names.push_back(value);
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& value : reads(nodes[i])) {
      if (dropped[i] && nodes[i].op == op && wiring.producer(value) && is_data(nodes[i], value))
        keep(value);
      if (is_dropped(value)) dropped[i] = true;
    }
  }
  if (names.empty()) throw input_error("@cut-at: no {} node has anything before it", op);
  for (const ValueInfo& output : graph.outputs) {
    if (!is_dropped(output.name)) keep(output.name);
  }
  return names;
}

void choose_outputs(Graph& graph, const std::vector<std::string>& names) {
  const Wiring wiring(graph);
  std::vector<ValueInfo> outputs;
  for (const std::string& name : names) {
    if (!wiring.producer(name)) throw input_error("@outputs: no node gives a tensor '{}'", name);
    if (std::ranges::contains(outputs, name, &ValueInfo::name)) continue;
    const auto old = std::ranges::find(graph.outputs, name, &ValueInfo::name);
    outputs.push_back(old == graph.outputs.end() ? ValueInfo{.name = name} : *old);
  }
  graph.outputs = std::move(outputs);
  prune(graph);
}

/// What was inferred, with the declared dimensions where inference knows no size.
void merge(ValueInfo& output, const ValueInfo& inferred) {
  if (output.is_container) return;
  if (output.type == DataType::kUndefined) output = inferred;
  if (!inferred.dims) return;
  if (!output.dims || output.dims->size() != inferred.dims->size()) {
    output.dims = inferred.dims;
    return;
  }
  for (size_t i = 0; i < inferred.dims->size(); ++i) {
    if ((*inferred.dims)[i].fixed()) (*output.dims)[i] = (*inferred.dims)[i];
  }
}

}  // namespace

bool changes_interface(const InterfaceOptions& options) {
  return !options.shapes.empty() || !options.outputs.empty() || !options.cut_at.empty();
}

Model add_outputs(Model model, const std::vector<std::string>& values) {
  Graph& graph = model.graph;
  const size_t own = graph.outputs.size();
  const Wiring wiring(graph);
  for (const std::string& name : values) {
    if (!wiring.is_output(name)) graph.outputs.push_back({.name = name});
  }
  const std::vector<ValueInfo> inferred = infer_outputs(model);
  for (size_t i = own; i < inferred.size(); ++i) graph.outputs[i] = inferred[i];
  return model;
}

Model expose_every_node(Model model) {
  std::vector<std::string> values;
  for (const Node& node : model.graph.nodes) {
    if (!node.is("Constant")) values.append_range(node.outputs);
  }
  std::erase(values, "");
  return add_outputs(std::move(model), values);
}

std::unordered_map<std::string, ValueInfo> infer_values(const Model& model) {
  std::unordered_map<std::string, ValueInfo> values;
  for (const ValueInfo& input : model.graph.inputs) values[input.name] = input;
  for (const ValueInfo& value : expose_every_node(model).graph.outputs) values[value.name] = value;
  return values;
}

Model edit_interface(Model model, const InterfaceOptions& options) {
  if (!changes_interface(options)) return model;
  if (!options.outputs.empty() && !options.cut_at.empty())
    throw input_error("give @outputs or @cut-at, not both");
  Graph& graph = model.graph;
  lift_constants(graph);
  for (const auto& [name, shape] : options.shapes) fix_shape(graph, name, shape);
  if (!options.outputs.empty()) choose_outputs(graph, options.outputs);
  if (!options.cut_at.empty()) choose_outputs(graph, outputs_before(graph, options.cut_at));

  const std::vector<ValueInfo> inferred = infer_outputs(model);
  for (size_t i = 0; i < inferred.size(); ++i) merge(graph.outputs[i], inferred[i]);
  return model;
}

}  // namespace onnxtune::graph
