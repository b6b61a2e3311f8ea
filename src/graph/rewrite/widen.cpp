#include "graph/rewrite/widen.h"

#include <utility>

#include "graph/sparse.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

/// A smaller constant saves less in halves than its Cast takes.
constexpr size_t kLeastHalves = 128;

Attribute type_attribute(DataType type) { return int64_t{std::to_underlying(type)}; }

Node cast_node(const std::string& from, const std::string& to, DataType type, Namer& namer) {
  return {namer.fresh(to + ".cast"), "Cast", {from}, {to}, {{"to", type_attribute(type)}}};
}

void widen_attributes(Node& node) {
  for (auto& [name, attribute] : node.attributes) {
    const auto* type = std::get_if<int64_t>(&attribute);
    if ((name == "to" || name == "dtype") && type &&
        std::cmp_equal(*type, std::to_underlying(DataType::kHalf)))
      attribute = type_attribute(DataType::kFloat);
    if (const auto* tensor = std::get_if<Tensor>(&attribute);
        tensor && tensor->type() == DataType::kHalf)
      attribute = convert(*tensor, DataType::kFloat);
  }
}

/// Puts a Cast after each half input and before each half output.
void keep_half_interface(Graph& graph) {
  Namer namer(graph);
  Renames inner;
  std::vector<Node> nodes;
  for (const ValueInfo& input : graph.inputs) {
    if (input.type != DataType::kHalf) continue;
    inner[input.name] = namer.fresh(input.name + ".f");
    nodes.push_back(cast_node(input.name, inner[input.name], DataType::kFloat, namer));
  }
  std::vector<Node> last;
  for (const ValueInfo& output : graph.outputs) {
    if (output.type != DataType::kHalf || inner.contains(output.name)) continue;
    inner[output.name] = namer.fresh(output.name + ".f");
    last.push_back(cast_node(inner[output.name], output.name, DataType::kHalf, namer));
    if (auto constant = graph.constants.extract(output.name))
      graph.constants[inner[output.name]] = constant.mapped();
  }
  for (Node& node : graph.nodes) {
    rename_reads(node, inner);
    for (std::string& output : node.outputs) {
      if (inner.contains(output)) output = inner[output];
    }
    nodes.push_back(std::move(node));
  }
  nodes.append_range(last);
  graph.nodes = std::move(nodes);
}

/// Sequences, maps and optional values, whose element types stay encoded.
bool declares_containers(const Graph& whole) {
  const auto is_container = [](const ValueInfo& value) {
    return value.type == DataType::kUndefined && !value.extras.empty();
  };
  bool found = false;
  for_each_graph(whole, [&](const Graph& graph, const std::string&) {
    found = found || std::ranges::any_of(graph.inputs, is_container) ||
            std::ranges::any_of(graph.outputs, is_container);
  });
  return found;
}

void widen_halves(Graph& whole, StoredForms& forms) {
  edit_each_graph(whole, [&](Graph& graph, const std::string& scope) {
    for (auto& [name, tensor] : graph.constants) {
      if (tensor.type() != DataType::kHalf) continue;
      const Tensor halves = std::exchange(tensor, convert(tensor, DataType::kFloat));
      if (scope.empty() && halves.size() >= kLeastHalves) forms[name] = {tensor, halves};
    }
    std::ranges::for_each(graph.nodes, widen_attributes);
    if (scope.empty()) return;
    for (std::vector<ValueInfo>* values : {&graph.inputs, &graph.outputs}) {
      for (ValueInfo& value : *values) {
        if (value.type == DataType::kHalf) value.type = DataType::kFloat;
      }
    }
  });
  keep_half_interface(whole);
}

}  // namespace

bool is_half_model(const Graph& graph) {
  std::map<DataType, size_t> bytes;
  for_each_graph(graph, [&](const Graph& part, const std::string&) {
    for (const auto& [name, tensor] : part.constants) bytes[tensor.type()] += tensor.bytes().size();
  });
  return bytes[DataType::kHalf] > bytes[DataType::kFloat];
}

StoredForms widen(Graph& graph) {
  StoredForms forms;
  if (is_half_model(graph) && !declares_containers(graph)) widen_halves(graph, forms);
  std::erase_if(graph.opaque_constants, [&](const auto& entry) {
    const auto& [name, constant] = entry;
    const Tensor dense =
        constant.sparse ? dense_floats(constant.encoded, 2 * constant.encoded.size()) : Tensor();
    if (!dense.defined()) return false;
    graph.constants[name] = dense;
    forms[name] = {.widened = dense, .sparse = constant.encoded};
    return true;
  });
  return forms;
}

void restore(Graph& graph, const StoredForms& forms) {
  if (forms.empty()) return;
  Namer namer(graph);
  std::vector<Node> casts;
  for (const auto& [name, form] : forms) {
    const Tensor* now = graph.constant(name);
    if (!now || now->bytes().data() != form.widened.bytes().data()) continue;
    graph.constants.erase(name);
    if (form.halves.defined()) {
      const std::string stored = namer.fresh(name + ".h");
      graph.constants[stored] = form.halves;
      casts.push_back(cast_node(stored, name, DataType::kFloat, namer));
    } else {
      graph.opaque_constants[name] = {form.sparse, /*sparse=*/true};
    }
  }
  graph.nodes.insert(graph.nodes.begin(), casts.begin(), casts.end());
}

}  // namespace onnxtune::graph
