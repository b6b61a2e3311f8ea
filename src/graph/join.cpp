#include "graph/join.h"

namespace onnxtune::graph {
namespace {

template <typename Map>
void rename_keys(Map& values, const Renames& renames) {
  for (auto& [name, value] : std::exchange(values, {})) values[renames.at(name)] = std::move(value);
}

}  // namespace

void rename_values(Graph& graph, const std::string& prefix, const Renames& fixed) {
  if (!graph.opaque_constants.empty())
    throw input_error("has sparse weights, so it cannot be joined with another graph");
  Renames renames = fixed;
  for (const std::string& name : definitions(graph)) renames.emplace(name, prefix + name);
  for (Node& node : graph.nodes) {
    node.name = prefix + node.name;
    rename_reads(node, renames);
    for (std::string& output : node.outputs) {
      if (!output.empty()) output = renames.at(output);
    }
  }
  for (auto* values : {&graph.inputs, &graph.outputs}) {
    for (ValueInfo& value : *values) value.name = renames.at(value.name);
  }
  rename_keys(graph.constants, renames);
}

Graph else_branch_of(Graph graph, const std::string& condition) {
  const auto choice = std::ranges::find_if(
      graph.nodes, [&](const Node& node) { return node.is("If") && node.input(0) == condition; });
  if (choice == graph.nodes.end()) return graph;
  const auto body = std::ranges::find(choice->bodies, "else_branch", &Body::attribute);
  if (body == choice->bodies.end() || body->graph.outputs.size() != choice->outputs.size())
    throw input_error("its If '{}' has no branch that fits its outputs", choice->name);
  Graph branch = std::move(body->graph);
  for (size_t i = 0; i < branch.outputs.size(); ++i) {
    const std::string& result = choice->outputs[i];
    if (branch.outputs[i].name != result)
      branch.nodes.push_back({result + ".copy", "Identity", {branch.outputs[i].name}, {result}});
  }
  graph.nodes.insert(graph.nodes.erase(choice), branch.nodes.begin(), branch.nodes.end());
  graph.constants.merge(branch.constants);
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return input.name == condition; });
  return graph;
}

Model joined(Model first, const Model& second) {
  for (const auto& [domain, version] : second.opsets) {
    if (const int64_t own = first.opsets.emplace(domain, version).first->second; own != version)
      throw input_error("its graphs have the opsets {} and {}; export them together", own, version);
  }
  first.ir_version = std::max(first.ir_version, second.ir_version);
  Graph& graph = first.graph;
  const std::vector<std::string> known = definitions(graph);
  for (const ValueInfo& input : second.graph.inputs) {
    if (!std::ranges::contains(known, input.name)) graph.inputs.push_back(input);
  }
  graph.nodes.insert(graph.nodes.end(), second.graph.nodes.begin(), second.graph.nodes.end());
  graph.constants.insert(second.graph.constants.begin(), second.graph.constants.end());
  graph.outputs = second.graph.outputs;
  return first;
}

}  // namespace onnxtune::graph
