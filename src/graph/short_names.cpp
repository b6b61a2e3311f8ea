#include "graph/short_names.h"

#include <ranges>
#include <utility>

#include "graph/save.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

constexpr double kLeastSavedShare = 0.02;
constexpr size_t kLeastSavedBytes = 4096;

/// Some converters make file names or identifiers of them, so they have no capitals.
std::string short_name(size_t number) {
  std::string name(1, static_cast<char>('a' + number % 26));
  for (number /= 26; number > 0; number = (number - 1) / 36)
    name += "0123456789abcdefghijklmnopqrstuvwxyz"[(number - 1) % 36];
  return name;
}

Model shortened(Model model, const std::set<std::string>& kept) {
  std::set<std::string> fixed{""};
  fixed.insert_range(value_names(model.graph.inputs));
  fixed.insert_range(value_names(model.graph.outputs));
  for_each_graph(model.graph, [&](const Graph& graph, const std::string&) {
    fixed.insert_range(std::views::keys(graph.opaque_constants));
  });
  Renames renames;
  size_t used = 0;
  const auto shorten = [&](std::string& name) {
    if (fixed.contains(name)) return;
    std::string& own = renames[name];
    while (own.empty() || fixed.contains(own)) own = short_name(used++);
    name = own;
  };
  edit_each_graph(model.graph, [&](Graph& graph, const std::string& scope) {
    for (ValueInfo& input : graph.inputs) shorten(input.name);
    for (ValueInfo& output : graph.outputs) shorten(output.name);
    for (Node& node : graph.nodes) {
      if (node.bodies.empty() && !kept.contains(scope + node.name)) node.name.clear();
      std::ranges::for_each(node.inputs, shorten);
      std::ranges::for_each(node.outputs, shorten);
    }
    for (auto& [name, tensor] : std::exchange(graph.constants, {})) {
      std::string own = name;
      shorten(own);
      graph.constants[own] = std::move(tensor);
    }
  });
  return model;
}

}  // namespace

Model with_short_names(Model model, const std::set<std::string>& kept) {
  Model other = shortened(model, kept);
  const size_t size = serialized_size(model);
  const auto least = static_cast<size_t>(kLeastSavedShare * static_cast<double>(size));
  const bool pays = serialized_size(other) + std::max(least, kLeastSavedBytes) < size;
  return pays ? std::move(other) : std::move(model);
}

}  // namespace onnxtune::graph
