#include "graph/patterns.h"

#include <fnmatch.h>

namespace onnxtune {

std::set<std::string> nodes_matching(const Graph& graph, const std::string& pattern) {
  std::set<std::string> exact;
  std::set<std::string> matching;
  for_each_graph(graph, [&](const Graph& part, const std::string& scope) {
    for (const Node& node : part.nodes) {
      const std::string path = scope + node.name;
      if (path == pattern) exact.insert(path);
      if (fnmatch(pattern.c_str(), path.c_str(), 0) == 0 || node.name == pattern)
        matching.insert(path);
    }
  });
  // A name that holds brackets or stars is still a name.
  return exact.empty() ? matching : exact;
}

}  // namespace onnxtune
