#include "graph/rewrite/widen.h"

#include <utility>

#include "graph/libonnx.h"
#include "graph/rewrite/passes.h"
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

void widen_attributes(Node& node, DataType half) {
  for (auto& [name, attribute] : node.attributes) {
    const auto* type = std::get_if<int64_t>(&attribute);
    if ((name == "to" || name == "dtype") && type &&
        std::cmp_equal(*type, std::to_underlying(half)))
      attribute = type_attribute(DataType::kFloat);
    if (const auto* tensor = std::get_if<Tensor>(&attribute); tensor && tensor->type() == half)
      attribute = convert(*tensor, DataType::kFloat);
  }
}

/// Puts a Cast after each half input and before each half output.
void keep_half_interface(Graph& graph, DataType half) {
  Namer namer(graph);
  Renames inner;
  std::vector<Node> nodes;
  for (const ValueInfo& input : graph.inputs) {
    if (input.type != half) continue;
    inner[input.name] = namer.fresh(input.name + ".f");
    nodes.push_back(cast_node(input.name, inner[input.name], DataType::kFloat, namer));
  }
  std::vector<Node> last;
  for (const ValueInfo& output : graph.outputs) {
    if (output.type != half || inner.contains(output.name)) continue;
    inner[output.name] = namer.fresh(output.name + ".f");
    last.push_back(cast_node(inner[output.name], output.name, half, namer));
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

/// Sequences, maps and optional values of halves, which no Cast takes.
bool declares_containers(const Graph& whole, DataType half) {
  const auto holds_halves = [&](const ValueInfo& value) {
    return value.is_container && contained_type(value) == half;
  };
  bool found = false;
  for_each_graph(whole, [&](const Graph& graph, const std::string&) {
    found = found || std::ranges::any_of(graph.inputs, holds_halves) ||
            std::ranges::any_of(graph.outputs, holds_halves);
  });
  return found;
}

void widen_halves(Graph& whole, DataType half, StoredForms& forms) {
  edit_each_graph(whole, [&](Graph& graph, const std::string& scope) {
    for (auto& [name, tensor] : graph.constants) {
      if (tensor.type() != half) continue;
      const Tensor halves = std::exchange(tensor, convert(tensor, DataType::kFloat));
      if (scope.empty() && halves.size() >= kLeastHalves) forms[name] = {tensor, halves};
    }
    for (Node& node : graph.nodes) widen_attributes(node, half);
    if (scope.empty()) return;
    for (std::vector<ValueInfo>* values : {&graph.inputs, &graph.outputs}) {
      for (ValueInfo& value : *values) {
        if (value.type == half) value.type = DataType::kFloat;
      }
    }
  });
  keep_half_interface(whole, half);
}

}  // namespace

std::optional<DataType> half_type(const Graph& graph) {
  std::map<DataType, size_t> bytes;
  for_each_graph(graph, [&](const Graph& part, const std::string&) {
    for (const auto& [name, tensor] : part.constants) bytes[tensor.type()] += tensor.bytes().size();
  });
  const DataType half =
      bytes[DataType::kBfloat16] > bytes[DataType::kHalf] ? DataType::kBfloat16 : DataType::kHalf;
  return bytes[half] > bytes[DataType::kFloat] ? std::optional(half) : std::nullopt;
}

StoredForms widen(Graph& graph) {
  StoredForms forms;
  if (const auto half = half_type(graph); half && !declares_containers(graph, *half))
    widen_halves(graph, *half, forms);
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

void add_exact_halves(const Graph& graph, DataType half, StoredForms& forms) {
  for (const auto& [name, tensor] : graph.constants) {
    if (tensor.type() != DataType::kFloat || tensor.size() < kLeastHalves || forms.contains(name))
      continue;
    const Tensor halves = convert(tensor, half);
    if (convert(halves, DataType::kFloat).bytes() == tensor.bytes()) forms[name] = {tensor, halves};
  }
}

std::optional<Model> without_bfloat16(const Model& model) {
  Model widened = model;
  lift_constants(widened.graph);
  if (half_type(widened.graph) != DataType::kBfloat16) return std::nullopt;
  widened = inline_functions(widened);
  widen(widened.graph);
  return widened;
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
