#include "graph/graph.h"
#include "graph/libonnx.h"
#include "quant/network.h"

namespace onnxtune {

std::set<std::string> nodes_to_keep(const Graph& graph, const KeepFloat& keep, Warnings& warnings) {
  std::set<std::string> kept;
  for (const std::string& pattern : keep.names) {
    std::set<std::string> found = nodes_matching(graph, pattern);
    if (found.empty()) {
      throw input_error("@keep-float '{}' matches no node; `onnxtune inspect` lists the layers",
                        pattern);
    }
    kept.merge(found);
  }
  for (const std::string& op : keep.operators) {
    bool any = false;
    for_each_graph(graph, [&](const Graph& part, const std::string& scope) {
      for (const Node& node : part.nodes) {
        if (lower_case(node.op) != lower_case(op)) continue;
        kept.insert(scope + node.name);
        any = true;
      }
    });
    if (any) continue;
    // One list may serve several models, so only a name that is no operator at all is an error.
    if (!parameter_names(op)) {
      throw input_error(
          "@keep-float-op {}: neither ONNX nor this model has such an operator; `onnxtune "
          "inspect` lists the model's",
          op);
    }
    warnings.warn(text("@keep-float-op {} matches no node", op));
  }
  return kept;
}

}  // namespace onnxtune
