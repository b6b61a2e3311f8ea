#include "eval/layer_times.h"

#include <numeric>

#include "graph/save.h"

namespace onnxtune {
namespace {

/// Node and value names, and the layer that each belongs to.
using Owners = std::unordered_map<std::string, size_t>;

/// A node belongs to its own layer, or else to the latest layer that it depends on.
Owners owners_of(const Network& network, const Model& lowered) {
  Owners by_path;
  for (size_t i = 0; i < network.layers.size(); ++i) {
    for (const std::string& path : network.layers[i].paths) by_path.emplace(path, i);
  }
  Owners owners;
  for_each_graph(lowered.graph, [&](const Graph& graph, const std::string& scope) {
    for (const Node& node : graph.nodes) {
      std::optional<size_t> owner;
      for (const std::string& input : node.inputs) {
        if (const auto found = owners.find(input); found != owners.end())
          owner = std::max(owner.value_or(0), found->second);
      }
      if (const auto own = by_path.find(scope + node.name); own != by_path.end())
        owner = own->second;
      if (!owner) continue;
      owners[node.name] = *owner;
      for (const std::string& output : node.outputs) owners[output] = *owner;
    }
    owners.erase("");
  });
  return owners;
}

/// An engine names a fused node after a node or value in it, with a mark of its own at the end.
std::optional<size_t> owner_of(std::string name, const Owners& owners) {
  for (;;) {
    if (const auto found = owners.find(name); found != owners.end()) return found->second;
    const size_t mark = name.find_last_of("_/");
    if (mark == std::string::npos) return std::nullopt;
    name.resize(mark);
  }
}

}  // namespace

std::vector<double> layer_time_shares(const Network& network, const Model& lowered,
                                      const Tensors& feed, const Engine& engine, int threads,
                                      Executor& executor) {
  return executor.remember(text("profile/{}/{}", fingerprint(lowered), threads), [&] {
    const Owners owners = owners_of(network, lowered);
    std::vector<double> shares(network.layers.size());
    size_t layer = 0;
    for (const NodeTime& node : engine.profile(lowered, feed, threads)) {
      // What the engine added, such as a change of layout, goes to the layer that ran before
      // it.
      layer = owner_of(node.name, owners).value_or(layer);
      shares[layer] += node.seconds;
    }
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) share /= std::max(total, 1e-12);
    return total > 0 ? Json(shares) : Json::array();
  });
}

}  // namespace onnxtune
