#include <fnmatch.h>

#include "quant/network.h"

namespace onnxtune {

std::set<std::string> nodes_to_keep(const Graph& graph, const KeepFloat& keep, Context& context) {
  std::set<std::string> kept;
  const auto keep_if = [&](const auto& matches) {
    bool any = false;
    for_each_graph(graph, [&](const Graph& part, const std::string& scope) {
      for (const Node& node : part.nodes) {
        if (!matches(node, scope + node.name)) continue;
        kept.insert(scope + node.name);
        any = true;
      }
    });
    return any;
  };
  for (const std::string& pattern : keep.names) {
    // A name that holds brackets or stars is still a name.
    const bool found =
        keep_if([&](const Node&, const std::string& path) { return path == pattern; }) ||
        keep_if([&](const Node& node, const std::string& path) {
          return fnmatch(pattern.c_str(), path.c_str(), 0) == 0 || node.name == pattern;
        });
    if (!found) {
      throw input_error("--keep-float '{}' matches no node; `onnxtune inspect` lists the layers",
                        pattern);
    }
  }
  for (const std::string& op : keep.operators) {
    if (!keep_if(
            [&](const Node& node, const auto&) { return lower_case(node.op) == lower_case(op); })) {
      context.warn(text("--keep-float-op {} matches no node", op));
    }
  }
  return kept;
}

}  // namespace onnxtune
