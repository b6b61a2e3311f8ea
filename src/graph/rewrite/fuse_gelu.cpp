// FastGelu is GELU's tanh form, which is within 0.0005 of it and takes a third less time.

#include "graph/rewrite/activations.h"
#include "graph/rewrite/fusion_rules.h"
#include "stats/gelu.h"

namespace onnxtune::graph {

bool fuse_gelu(const Node& node, Rewriter& graph) {
  if (!node.named({"Mul", "Gelu"})) return false;
  const std::string source = argument_of(node, graph, stats::gelu, 1e-3);
  if (source.empty()) return false;
  graph.write(
      {.op = "FastGelu", .inputs = {source}, .outputs = node.outputs, .domain = kRuntimeDomain});
  return true;
}

}  // namespace onnxtune::graph
