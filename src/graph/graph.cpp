#include "graph/graph.h"

#include <fnmatch.h>

#include <unordered_set>

namespace onnxtune::graph {
namespace {

template <typename GraphType, typename Visit>
void walk(GraphType& graph, const std::string& scope, const Visit& visit) {
  visit(graph, scope);
  for (auto& node : graph.nodes) {
    for (auto& body : node.bodies) walk(body.graph, scope_of(scope, node, body), visit);
  }
}

}  // namespace

const std::string& Node::input(size_t index) const {
  static const std::string absent;
  return index < inputs.size() ? inputs[index] : absent;
}

const Tensor* Graph::constant(const std::string& value) const {
  const auto found = constants.find(value);
  return found == constants.end() ? nullptr : &found->second;
}

int64_t Model::opset() const {
  const auto found = opsets.find("");
  return found == opsets.end() ? 0 : found->second;
}

size_t weight_bytes(const Model& model) {
  size_t bytes = 0;
  for_each_graph(model.graph, [&](const Graph& graph, const std::string&) {
    for (const auto& [name, constant] : graph.constants) bytes += constant.bytes().size();
  });
  return bytes;
}

std::string scope_of(const std::string& scope, const Node& node, const Body& body) {
  return scope + node.name + "/" + body.attribute + "/";
}

void for_each_graph(const Graph& graph,
                    const std::function<void(const Graph&, const std::string& scope)>& visit) {
  walk(graph, "", visit);
}

void edit_each_graph(Graph& graph,
                     const std::function<void(Graph&, const std::string& scope)>& edit) {
  walk(graph, "", edit);
}

std::vector<std::string> reads(const Node& node) {
  std::vector<std::string> values;
  for (const std::string& input : node.inputs) {
    if (!input.empty()) values.push_back(input);
  }
  for (const Body& body : node.bodies) {
    const std::vector<std::string> local = definitions(body.graph);
    std::unordered_set<std::string> seen(local.begin(), local.end());
    const auto capture = [&](const std::string& value) {
      if (seen.insert(value).second) values.push_back(value);
    };
    for (const Node& inner : body.graph.nodes) std::ranges::for_each(reads(inner), capture);
    for (const ValueInfo& output : body.graph.outputs) capture(output.name);
  }
  return values;
}

std::vector<std::string> definitions(const Graph& graph) {
  std::vector<std::string> names = value_names(graph.inputs);
  for (const auto& [name, tensor] : graph.constants) names.push_back(name);
  for (const auto& [name, opaque] : graph.opaque_constants) names.push_back(name);
  for (const Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) {
      if (!output.empty()) names.push_back(output);
    }
  }
  return names;
}

std::set<std::string> nodes_matching(const Graph& graph, const std::string& pattern) {
  std::set<std::string> exact;
  std::set<std::string> matching;
  for_each_graph(graph, [&](const Graph& part, const std::string& scope) {
    for (const Node& node : part.nodes) {
      const std::string path = scope + node.name;
      if (path == pattern) exact.insert(path);
      if (fnmatch(pattern.c_str(), path.c_str(), 0) == 0 || node.name == pattern)
        matching.insert(path);
    }
  });
  // A name that holds brackets or stars is still a name.
  return exact.empty() ? matching : exact;
}

}  // namespace onnxtune::graph
