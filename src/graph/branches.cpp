#include "graph/branches.h"

namespace onnxtune {

void inline_branch(const Node& node, bool condition, Graph& graph, Namer& values) {
  const auto body =
      std::ranges::find(node.bodies, condition ? "then_branch" : "else_branch", &Body::attribute);
  if (body == node.bodies.end() || body->graph.outputs.size() != node.outputs.size())
    throw input_error("the If '{}' lacks a branch that gives its outputs", node.name);
  const Graph& branch = body->graph;

  // The branches of other Ifs may use the same names.
  Renames renames;
  for (const std::string& value : definitions(branch)) renames[value] = values.fresh(value);
  for (const auto& [name, tensor] : branch.constants) graph.constants[renames[name]] = tensor;
  for (const auto& [name, opaque] : branch.opaque_constants) {
    renames.erase(name);  // Its name is inside its encoded form.
    graph.opaque_constants[name] = opaque;
  }
  const std::string scope = scope_of("", node, *body);
  std::vector<Node> nodes = branch.nodes;
  for (size_t i = 0; i < node.outputs.size(); ++i)
    nodes.push_back(
        {text("output {}", i), "Identity", {branch.outputs[i].name}, {node.outputs[i]}});
  for (Node& inner : nodes) {
    inner.name = scope + inner.name;
    rename_reads(inner, renames);
    for (std::string& output : inner.outputs) {
      if (renames.contains(output)) output = renames[output];
    }
    graph.nodes.push_back(std::move(inner));
  }
}

}  // namespace onnxtune
