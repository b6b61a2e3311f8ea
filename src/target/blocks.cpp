#include "target/blocks.h"

namespace onnxtune {
namespace {

/// The vertices are the nodes, and then the activations that they read.
std::vector<std::vector<size_t>> undirected_graph(const ShapedModel& model) {
  std::vector<std::vector<size_t>> neighbours(model.nodes().size());
  const auto connect = [&](size_t a, size_t b) {
    neighbours[a].push_back(b);
    neighbours[b].push_back(a);
  };
  std::unordered_map<std::string, size_t> vertices;
  for (size_t node = 0; node < model.nodes().size(); ++node) {
    if (!model.computes(node)) continue;
    for (const std::string& value : model.activations(model.nodes()[node])) {
      const auto [vertex, is_new] = vertices.emplace(value, neighbours.size());
      if (is_new) neighbours.emplace_back();
      if (const auto producer = model.wiring().producer(value); producer && is_new)
        connect(*producer, vertex->second);
      connect(node, vertex->second);
    }
  }
  return neighbours;
}

}  // namespace

// Hopcroft and Tarjan's biconnected components, with a stack of our own for deep graphs.
std::vector<std::vector<size_t>> find_blocks(const ShapedModel& model) {
  const std::vector<std::vector<size_t>> neighbours = undirected_graph(model);
  std::vector<size_t> depth(neighbours.size());  // From 1; 0 until it is reached.
  std::vector<size_t> lowest(neighbours.size());
  std::vector<size_t> tried(neighbours.size());
  std::vector<size_t> path;
  std::vector<size_t> pending;
  const auto enter = [&](size_t vertex) {
    path.push_back(vertex);
    pending.push_back(vertex);
    depth[vertex] = lowest[vertex] = path.size();
  };
  std::vector<std::vector<size_t>> blocks;
  for (size_t root = 0; root < model.nodes().size(); ++root) {
    if (depth[root] == 0) enter(root);
    while (!path.empty()) {
      const size_t vertex = path.back();
      if (tried[vertex] < neighbours[vertex].size()) {
        const size_t next = neighbours[vertex][tried[vertex]++];
        if (depth[next] == 0) enter(next);
        lowest[vertex] = std::min(lowest[vertex], depth[next]);
        continue;
      }
      path.pop_back();
      if (path.empty()) break;
      const size_t parent = path.back();
      lowest[parent] = std::min(lowest[parent], lowest[vertex]);
      if (lowest[vertex] < depth[parent]) continue;
      std::vector<size_t> block{parent};
      for (; block.back() != vertex; pending.pop_back()) block.push_back(pending.back());
      std::erase_if(block, [&](size_t member) { return member >= model.nodes().size(); });
      std::ranges::sort(block);
      if (block.size() > 1) blocks.push_back(std::move(block));
    }
  }
  return blocks;
}

}  // namespace onnxtune
