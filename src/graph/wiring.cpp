#include "graph/wiring.h"

#include <ranges>

namespace onnxtune::graph {
namespace {

/// Keeps what the outputs need, looking no further back than `given`. Returns the needed values.
std::unordered_set<std::string> keep_needed(Graph& graph,
                                            const std::unordered_set<std::string>& given) {
  std::unordered_set<std::string> needed(std::from_range, value_names(graph.outputs));

  std::vector<Node> kept;
  for (Node& node : std::views::reverse(graph.nodes)) {
    const bool wanted = std::ranges::any_of(node.outputs, [&](const std::string& output) {
      return needed.contains(output) && !given.contains(output);
    });
    if (!wanted) continue;
    for (Body& body : node.bodies) prune(body.graph);
    for (std::string& value : reads(node)) needed.insert(std::move(value));
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);

  const auto unused = [&](const auto& entry) { return !needed.contains(entry.first); };
  std::erase_if(graph.constants, unused);
  std::erase_if(graph.opaque_constants, unused);
  return needed;
}

}  // namespace

Wiring::Wiring(const Graph& graph) {
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& output : graph.nodes[index].outputs) {
      if (!output.empty()) producers_[output] = index;
    }
    for (const std::string& value : reads(graph.nodes[index])) readers_[value].push_back(index);
  }
  for (const ValueInfo& output : graph.outputs) outputs_.insert(output.name);
}

std::optional<size_t> Wiring::producer(const std::string& value) const {
  const auto found = producers_.find(value);
  if (found == producers_.end()) return std::nullopt;
  return found->second;
}

std::span<const size_t> Wiring::readers(const std::string& value) const {
  const auto found = readers_.find(value);
  if (found == readers_.end()) return {};
  return found->second;
}

std::optional<size_t> Wiring::only_reader(const std::string& value) const {
  const std::span<const size_t> all = readers(value);
  if (all.size() != 1 || is_output(value)) return std::nullopt;
  return all.front();
}

Namer::Namer(const Graph& graph) {
  for_each_graph(graph, [&](const Graph& part, const std::string&) {
    for (std::string& value : definitions(part)) taken_.insert(std::move(value));
    for (const Node& node : part.nodes) taken_.insert(node.name);
  });
}

std::string Namer::fresh(const std::string& wanted) {
  std::string name = wanted;
  for (size_t number = 2; !taken_.insert(name).second; ++number) {
    name = text("{}_{}", wanted, number);
  }
  return name;
}

void rename_reads(Node& node, const Renames& renames) {
  const auto rename = [&](std::string& value) {
    if (const auto found = renames.find(value); found != renames.end()) value = found->second;
  };
  std::ranges::for_each(node.inputs, rename);
  for (Body& body : node.bodies) {
    Renames outer = renames;
    for (const std::string& own : definitions(body.graph)) outer.erase(own);
    for (Node& inner : body.graph.nodes) rename_reads(inner, outer);
    for (ValueInfo& output : body.graph.outputs) {
      if (outer.contains(output.name)) rename(output.name);
    }
  }
}

void prune(Graph& graph) { keep_needed(graph, {}); }

Model expose(Model model, const std::vector<std::string>& values) {
  Graph& graph = model.graph;
  graph.outputs.clear();
  for (const std::string& name : values) {
    const auto input = std::ranges::find(graph.inputs, name, &ValueInfo::name);
    graph.outputs.push_back(input == graph.inputs.end() ? ValueInfo{.name = name} : *input);
  }
  prune(graph);
  return model;
}

Model extract(const Model& model, const std::vector<ValueInfo>& inputs,
              const std::vector<std::string>& outputs) {
  Model part = model;
  part.graph.outputs.clear();
  for (const std::string& name : outputs) {
    // An engine only gives the sequences and maps that are declared.
    const auto declared = std::ranges::find(model.graph.outputs, name, &ValueInfo::name);
    const bool is_container = declared != model.graph.outputs.end() && declared->is_container;
    part.graph.outputs.push_back(is_container ? *declared : ValueInfo{.name = name});
  }

  const std::unordered_set<std::string> needed =
      keep_needed(part.graph, {std::from_range, value_names(inputs)});

  // A node that stays for the sake of one output computes its others too.
  const Wiring wiring(part.graph);
  part.graph.inputs.clear();
  for (const ValueInfo& input : inputs) {
    if (needed.contains(input.name) && !wiring.producer(input.name)) {
      part.graph.inputs.push_back(input);
    }
  }
  return part;
}

}  // namespace onnxtune::graph
