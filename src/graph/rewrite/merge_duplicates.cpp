#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

std::string key_of(const Tensor& tensor) {
  return text("{}{}{}", to_string(tensor.type()), to_string(tensor.shape()), tensor.bytes());
}

std::string key_of(const Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, OpaqueAttribute>) {
          return value.encoded;
        } else if constexpr (std::is_same_v<T, std::string>) {
          return value;
        } else if constexpr (std::is_same_v<T, Tensor>) {
          return key_of(value);
        } else if constexpr (std::is_arithmetic_v<T>) {
          return key_of(scalar(value));
        } else {
          return key_of(vector_tensor(value));
        }
      },
      attribute);
}

bool is_repeatable(const Node& node) {
  return node.domain.empty() && node.bodies.empty() && !node.op.starts_with("Random") &&
         !node.named({"Multinomial", "Bernoulli", "Dropout"}) &&
         !std::ranges::contains(node.outputs, "");
}

}  // namespace

void merge_duplicates(Graph& top) {
  edit_each_graph(top, [](Graph& graph, const std::string&) {
    const Wiring wiring(graph);
    Renames renames;
    std::map<std::vector<std::string>, std::vector<std::string>> known;
    const auto is_duplicate = [&](std::vector<std::string> key,
                                  const std::vector<std::string>& names) {
      key.push_back(text("{}", names.size()));
      const auto [first, is_new] = known.emplace(std::move(key), names);
      if (is_new || std::ranges::any_of(names, std::bind_front(&Wiring::is_output, &wiring)))
        return false;
      for (size_t i = 0; i < names.size(); ++i) renames[names[i]] = first->second[i];
      return true;
    };
    for (const auto& [name, tensor] : graph.constants) {
      if (tensor.type() == DataType::kInt64 || (tensor.size() == 1 && tensor.rank() < 2))
        is_duplicate({key_of(tensor)}, {name});
    }
    std::vector<Node> kept;
    for (Node& node : graph.nodes) {
      rename_reads(node, renames);
      std::vector<std::string> key = node.inputs;
      key.push_back(node.op);
      for (const auto& [name, value] : node.attributes) key.push_back(name + "=" + key_of(value));
      if (!is_repeatable(node) || !is_duplicate(std::move(key), node.outputs))
        kept.push_back(std::move(node));
    }
    graph.nodes = std::move(kept);
  });
  prune(top);
}

}  // namespace onnxtune::graph
