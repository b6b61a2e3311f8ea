#include "graph/gradient.h"

#include <ranges>

#include "graph/gradient_rules.h"
#include "graph/rewrite/normalize.h"
#include "graph/rewrite/rewriter.h"

namespace onnxtune::graph {
namespace {

/// The first in which ScatterElements can add.
constexpr int64_t kScatterOpset = 16;

/// The values that change if one of `wanted` changes a little.
std::set<std::string> depending_on(const Graph& graph, std::set<std::string> values) {
  for (const Node& node : graph.nodes) {
    if (node.named({"Shape", "Size", "IsNaN"})) continue;
    if (std::ranges::any_of(reads(node), [&](const auto& read) { return values.contains(read); }))
      values.insert_range(node.outputs);
  }
  values.erase("");
  return values;
}

}  // namespace

std::vector<std::string> BackwardWriter::write(Node node) {
  node.name = fresh();
  for (std::string& output : node.outputs) output = fresh();
  return graph_->nodes.emplace_back(std::move(node)).outputs;
}

Gradients with_gradients(const Model& model, const SymbolicShapes& shapes,
                         std::span<const std::string> outputs,
                         const std::set<std::string>& wanted) {
  Gradients result{model};
  // Of the operators that changed on the way, only RoiAlign computes something else.
  if (model.opset() < kPerChannelOpset || uses(model.graph, "RoiAlign")) return result;
  result.model.opsets[""] = std::max(model.opset(), kScatterOpset);
  result.model.opsets.emplace(kRuntimeDomain, 1);
  Graph& graph = result.model.graph;
  BackwardWriter writer(graph, shapes);
  std::map<std::string, std::string>& gradients = result.of;
  const auto add = [&](const std::string& value, const std::string& term) {
    std::string& sum = gradients[value];
    sum = sum.empty() ? term : writer.step("Add", {sum, term});
  };
  for (const std::string& output : outputs)
    add(output, graph.inputs.emplace_back(writer.fresh(), DataType::kFloat).name);

  const std::set<std::string> changing = depending_on(model.graph, wanted);
  std::set<std::string> unknown;
  for (const Node& node : std::views::reverse(model.graph.nodes)) {
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const std::string& value = node.outputs[output];
      const bool is_unknown = unknown.contains(value);
      if (!changing.contains(value) || (!is_unknown && !gradients.contains(value))) continue;
      if (is_unknown || !node.bodies.empty() || !node.domain.empty()) {
        unknown.insert_range(reads(node));
        continue;
      }
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        const std::string& source = node.inputs[input];
        if (!changing.contains(source)) continue;
        const std::string term =
            shapes.of(source).type == DataType::kFloat && shapes.of(value).type == DataType::kFloat
                ? input_gradient(node, input, output, gradients.at(value), writer)
                : "";
        if (term.empty()) {
          unknown.insert(source);
        } else {
          add(source, term);
        }
      }
    }
  }
  std::erase_if(gradients, [&](const auto& entry) { return unknown.contains(entry.first); });
  return result;
}

}  // namespace onnxtune::graph
