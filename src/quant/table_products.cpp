#include "quant/table_products.h"

#include "base/files.h"

namespace onnxtune::quant {
namespace {

/// The float matrices of the main graph whose rows are looked up.
std::set<std::string> tables_of(const graph::Graph& top) {
  std::set<std::string> tables;
  for_each_graph(top, [&](const graph::Graph& graph, const std::string&) {
    for (const graph::Node& node : graph.nodes) {
      const Tensor* table = top.constant(node.input(0));
      if (node.is("Gather") && node.attribute<int64_t>("axis", 0) == 0 && table &&
          table->type() == DataType::kFloat && table->rank() == 2)
        tables.insert(node.input(0));
    }
  });
  return tables;
}

/// onnxruntime-genai stores the output layer's weight, and looks tokens up in its Transpose.
void store_transposed_tables(graph::Graph& graph) {
  const graph::Wiring wiring(graph);
  const Shape swap{1, 0};
  const std::vector<graph::Node> nodes = graph.nodes;
  std::erase_if(graph.nodes, [&](const graph::Node& node) {
    const Tensor* weight = node.is("Transpose") ? graph.constant(node.input(0)) : nullptr;
    if (!weight || weight->type() != DataType::kFloat || weight->rank() != 2 ||
        node.attribute("perm", swap) != swap)
      return false;
    const std::optional<size_t> reader = wiring.only_reader(node.outputs.at(0));
    if (!reader || !nodes[*reader].is("Gather") ||
        nodes[*reader].attribute<int64_t>("axis", 0) != 0)
      return false;
    graph.constants[node.outputs[0]] = paged_out(transposed_matrix(*weight));
    return true;
  });
}

}  // namespace

Tensor transposed_matrix(const Tensor& matrix) {
  const std::span<const float> values = matrix.values<float>();
  const size_t rows = matrix.dim(0);
  const size_t columns = matrix.dim(1);
  std::vector<float> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) result[i % columns * rows + i / columns] = values[i];
  return {Shape{matrix.shape()[1], matrix.shape()[0]}, std::move(result)};
}

bool is_transposed(const Tensor& first, const Tensor& second) {
  if (first.rank() != 2 || second.shape() != Shape{first.shape()[1], first.shape()[0]})
    return false;
  const std::span<const float> a = first.values<float>();
  const std::span<const float> b = second.values<float>();
  const size_t rows = first.dim(0);
  const size_t columns = first.dim(1);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      if (a[row * columns + column] != b[column * rows + row]) return false;
    }
  }
  return true;
}

bool is_table_product(const graph::Node& node) {
  return node.domain == graph::kRuntimeDomain && node.op == "FusedMatMul" &&
         node.attributes.size() == 1 && node.attribute<int64_t>("transB", 0) == 1 &&
         node.doc == "table";
}

void join_table_products(graph::Model& model) {
  store_transposed_tables(model.graph);
  const std::set<std::string> tables = tables_of(model.graph);
  graph::Renames copies;
  for (const auto& [name, constant] : model.graph.constants) {
    for (const std::string& table : tables) {
      if (constant.type() == DataType::kFloat && !tables.contains(name) &&
          is_transposed(model.graph.constants.at(table), constant))
        copies[name] = table;
    }
  }
  const std::vector<int64_t> swap{1, 0};
  edit_each_graph(model.graph, [&](graph::Graph& graph, const std::string&) {
    graph::Renames transposed = copies;
    for (graph::Node& node : graph.nodes) {
      if (node.is("Transpose") && tables.contains(node.input(0)) &&
          node.attribute("perm", swap) == swap)
        transposed[node.outputs.at(0)] = node.input(0);
      if (!node.is("MatMul") || !transposed.contains(node.input(1))) continue;
      node.inputs[1] = transposed.at(node.input(1));
      node.op = "FusedMatMul";
      node.domain = graph::kRuntimeDomain;
      node.attributes["transB"] = int64_t{1};
      node.doc = "table";
      model.opsets.emplace(graph::kRuntimeDomain, 1);
    }
  });
  prune(model.graph);
}

void split_table_products(graph::Graph& top, graph::Namer& namer) {
  edit_each_graph(top, [&](graph::Graph& graph, const std::string&) {
    for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
      if (!is_table_product(*node)) continue;
      const std::string table = node->input(1);
      const std::string turned = namer.fresh(table + ".t");
      *node = {node->name, "MatMul", {node->input(0), turned}, node->outputs};
      node = graph.nodes.insert(
          node, {namer.fresh(table + ".transpose"), "Transpose", {table}, {turned}});
    }
  });
}

}  // namespace onnxtune::quant
