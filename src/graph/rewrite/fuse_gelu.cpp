// Exporters write GELU in many orders, so it is known by its values and not by its nodes. FastGelu
// is its tanh form, which is within 0.0005 of it and takes a third less time.

#include <cmath>

#include "graph/rewrite/fusion_rules.h"
#include "stats/gelu.h"

namespace onnxtune::graph {
namespace {

constexpr int kDeepestGelu = 9;

/// What `value` is where `source` is `x`; NaN if it depends on anything else.
double value_at(const std::string& value, const std::string& source, double x,
                const Rewriter& graph, int depth = kDeepestGelu) {
  if (value == source) return x;
  if (const std::optional<float> number = graph.number(value)) return *number;
  for (const std::string_view op : {"Mul", "Add", "Div", "Pow", "Erf", "Tanh", "Gelu"}) {
    const Node* node = graph.producer(value, op);
    if (!node || depth == 0) continue;
    const double first = value_at(node->input(0), source, x, graph, depth - 1);
    if (op == "Erf") return std::erf(first);
    if (op == "Tanh") return std::tanh(first);
    if (op == "Gelu") return stats::gelu(first);
    if (std::isnan(first)) break;
    const double second = value_at(node->input(1), source, x, graph, depth - 1);
    if (op == "Pow") return std::pow(first, second);
    return op == "Add" ? first + second : op == "Mul" ? first * second : first / second;
  }
  return NAN;
}

}  // namespace

bool fuse_gelu(const Node& node, Rewriter& graph) {
  if (!node.named({"Mul", "Gelu"})) return false;
  const std::string& result = node.outputs[0];
  std::vector<std::string> sources = node.inputs;
  for (const std::string& input : node.inputs) {
    if (const Node* inner = graph.producer(input, "Mul")) sources.append_range(inner->inputs);
  }
  for (const std::string& source : sources) {
    const auto agrees = [&](double x) {
      return std::abs(value_at(result, source, x, graph) - stats::gelu(x)) < 1e-3;
    };
    const size_t rank = graph.sizes_of(source).size();
    if (rank == 0 || rank != graph.sizes_of(result).size() ||
        graph.shapes().of(source).type != DataType::kFloat ||
        !std::ranges::all_of(std::array{-20.0, -3.0, -1.5, -0.6, 0.3, 1.1, 2.4, 20.0}, agrees))
      continue;
    graph.write(
        {.op = "FastGelu", .inputs = {source}, .outputs = {result}, .domain = kRuntimeDomain});
    return true;
  }
  return false;
}

}  // namespace onnxtune::graph
