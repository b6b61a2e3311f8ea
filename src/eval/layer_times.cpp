#include "eval/layer_times.h"

#include <array>
#include <unordered_map>

#include "graph/save.h"

namespace onnxtune::eval {
namespace {

/// A Sum is one of the barriers at the border of an int8 region.
constexpr std::array kConversions{"QuantizeLinear", "DequantizeLinear", "Transpose",
                                  "ReorderInput",   "ReorderOutput",    "Sum"};

/// Node and value names, and the layer that each belongs to.
using Owners = std::unordered_map<std::string, size_t>;

/// A node belongs to its own layer, or else to the latest layer that it depends on.
Owners owners_of(const quant::Network& network, const graph::Model& lowered) {
  Owners by_path;
  for (size_t i = 0; i < network.layers.size(); ++i) {
    for (const std::string& path : network.layers[i].paths) by_path.emplace(path, i);
  }
  Owners owners;
  for_each_graph(lowered.graph, [&](const graph::Graph& graph, const std::string& scope) {
    for (const graph::Node& node : graph.nodes) {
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

/// The Muls that lowering added, such as those that put gains on at a border.
std::set<std::string> added_products(const quant::Network& network, const graph::Model& lowered) {
  std::set<std::string> added;
  for (const graph::Node& node : lowered.graph.nodes) {
    if (node.is("Mul")) added.insert(node.name);
  }
  for (const graph::Node& node : network.model.graph.nodes) added.erase(node.name);
  return added;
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

LayerTimes layer_times(const quant::Network& network, const graph::Model& lowered,
                       const Tensors& feed, const engine::Engine& engine, int threads,
                       exec::Executor& executor, bool on_all_ranks) {
  const auto profile = [&] {
    const Owners owners = owners_of(network, lowered);
    const std::set<std::string> added = added_products(network, lowered);
    const std::vector<engine::NodeTime> nodes = engine.profile(lowered, feed, threads);
    double total = 0;
    for (const engine::NodeTime& node : nodes) total += node.seconds;
    std::vector<double> computing(total > 0 ? network.layers.size() : 0);
    std::vector<double> converting = computing;
    size_t layer = 0;
    for (const engine::NodeTime& node : std::span(nodes).first(total > 0 ? nodes.size() : 0)) {
      // What the engine added, such as a change of layout, goes to the layer that ran before it.
      layer = owner_of(node.name, owners).value_or(layer);
      const bool converts =
          std::ranges::contains(kConversions, node.op) || added.contains(node.name);
      (converts ? converting : computing)[layer] += node.seconds / total;
    }
    return Json::array({computing, converting});
  };
  const std::string key = text("profile/{}/{}", fingerprint(lowered), threads);
  const Json fields = on_all_ranks ? executor.once(key, profile) : executor.remember(key, profile);
  return {fields.at(0), fields.at(1)};
}

}  // namespace onnxtune::eval
