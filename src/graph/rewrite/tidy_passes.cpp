// Passes that reorder, rename and remove, and never change a number.

#include <queue>
#include <set>

#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

std::string label(const Node& node) {
  return node.name.empty() ? text("an unnamed {} node", node.op) : text("node '{}'", node.name);
}

/// Walks back through nodes that still wait. After as many steps as there are nodes, the walk
/// must be going round the cycle.
size_t node_on_cycle(const Graph& graph, const Wiring& wiring, const std::vector<size_t>& waiting) {
  auto at = static_cast<size_t>(std::ranges::max_element(waiting) - waiting.begin());
  for (size_t step = 0; step < waiting.size(); ++step) {
    for (const std::string& value : reads(graph.nodes[at])) {
      if (const auto producer = wiring.producer(value); producer && waiting[*producer] > 0) {
        at = *producer;
        break;
      }
    }
  }
  return at;
}

void sort_one_graph(Graph& graph) {
  const Wiring wiring(graph);
  std::vector<size_t> waiting(graph.nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& value : reads(graph.nodes[index])) {
      if (wiring.producer(value)) ++waiting[index];
    }
    for (const std::string& output : graph.nodes[index].outputs) {
      if (!output.empty() && (wiring.producer(output) != index || graph.constant(output))) {
        throw input_error("the value '{}' is defined twice", output);
      }
    }
    if (waiting[index] == 0) ready.push(index);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    sorted.push_back(graph.nodes[ready.top()]);
    ready.pop();
    for (const std::string& output : sorted.back().outputs) {
      for (const size_t reader : wiring.readers(output)) {
        if (--waiting[reader] == 0) ready.push(reader);
      }
    }
  }
  if (sorted.size() != graph.nodes.size()) {
    throw input_error("the graph has a cycle through {}",
                      label(graph.nodes[node_on_cycle(graph, wiring, waiting)]));
  }
  graph.nodes = std::move(sorted);
}

void check_defined(const Graph& graph) {
  const std::vector<std::string> names = definitions(graph);
  const std::unordered_set<std::string> defined(names.begin(), names.end());
  for (const Node& node : graph.nodes) {
    for (const std::string& value : reads(node)) {
      if (!defined.contains(value)) {
        throw input_error("{} reads '{}', which nothing defines", label(node), value);
      }
    }
  }
  for (const ValueInfo& output : graph.outputs) {
    if (!defined.contains(output.name)) {
      throw input_error("nothing defines the output '{}'", output.name);
    }
  }
}

Tensor constant_value(const Node& node) {
  if (!node.is("Constant") || node.attributes.size() != 1 || node.outputs.size() != 1) return {};
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* number = std::get_if<float>(&value)) return scalar(*number);
  if (const auto* number = std::get_if<int64_t>(&value)) return scalar(*number);
  if (const auto* list = std::get_if<std::vector<float>>(&value)) return vector_tensor(*list);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) return vector_tensor(*list);
  return {};
}

bool is_no_op(const Node& node, const Graph& graph, const Wiring& wiring) {
  if (node.input(0).empty() || node.outputs.empty()) return false;
  if (node.is("Identity")) return true;
  if (!node.is("Dropout")) return false;
  const std::string mask = node.outputs.size() > 1 ? node.outputs[1] : "";
  if (!wiring.readers(mask).empty() || wiring.is_output(mask)) return false;
  const Tensor* training = graph.constant(node.input(2));
  return node.input(2).empty() || (training && training->bytes() == std::string(1, '\0'));
}

}  // namespace

void sort_nodes(Graph& graph) {
  check_defined(graph);
  edit_each_graph(graph, [](Graph& part, const std::string&) { sort_one_graph(part); });
}

std::vector<std::string> name_nodes(Graph& graph) {
  std::set<std::string> repeated;
  Namer namer(graph);
  edit_each_graph(graph, [&](Graph& part, const std::string&) {
    std::unordered_set<std::string> seen;
    for (size_t index = 0; index < part.nodes.size(); ++index) {
      Node& node = part.nodes[index];
      if (node.name.empty()) {
        node.name = namer.fresh(text("{}_{}", node.op, index));
      } else if (!seen.insert(node.name).second) {
        repeated.insert(node.name);
        node.name = namer.fresh(text("{}_{}", node.name, index));
      }
    }
  });
  return {repeated.begin(), repeated.end()};
}

size_t fix_stored_inputs(Graph& graph) {
  size_t count = 0;
  edit_each_graph(graph, [&](Graph& part, const std::string&) {
    count += std::erase_if(part.inputs, [&](const ValueInfo& input) {
      return part.constants.contains(input.name) || part.opaque_constants.contains(input.name);
    });
  });
  return count;
}

void lift_constants(Graph& graph) {
  edit_each_graph(graph, [](Graph& part, const std::string&) {
    const Wiring wiring(part);
    std::erase_if(part.nodes, [&](const Node& node) {
      Tensor value = constant_value(node);
      if (!value.defined() || wiring.is_output(node.outputs[0])) return false;
      part.constants[node.outputs[0]] = std::move(value);
      return true;
    });
  });
}

void remove_no_ops(Graph& graph) {
  edit_each_graph(graph, [](Graph& part, const std::string&) {
    const Wiring wiring(part);
    const auto read_by_body = [&](const std::string& value) {
      return std::ranges::any_of(wiring.readers(value),
                                 [&](size_t reader) { return !part.nodes[reader].bodies.empty(); });
    };
    std::unordered_map<std::string, std::string> aliases;
    std::vector<Node> kept;
    for (Node node : part.nodes) {
      for (std::string& input : node.inputs) {
        if (const auto alias = aliases.find(input); alias != aliases.end()) input = alias->second;
      }
      if (is_no_op(node, part, wiring) && !wiring.is_output(node.outputs[0]) &&
          !read_by_body(node.outputs[0])) {
        aliases[node.outputs[0]] = node.inputs[0];
      } else {
        kept.push_back(std::move(node));
      }
    }
    part.nodes = std::move(kept);
  });
}

}  // namespace onnxtune::graph
