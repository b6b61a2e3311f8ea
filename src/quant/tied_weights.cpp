#include "quant/tied_weights.h"

#include <functional>
#include <map>

#include "quant/table_products.h"

namespace onnxtune::quant {
namespace {

/// A smaller copy saves less than the shared weight loses by being rounded without statistics.
constexpr size_t kLeastTiedSize = 1024;

/// Layers that hold the same values.
using Copies = std::vector<const Layer*>;

bool is_equal(const Tensor& first, const Tensor& second) {
  return first.shape() == second.shape() && first.bytes() == second.bytes();
}

bool may_be_tied(const Layer& layer, const graph::Graph& graph) {
  return layer.weight.size() >= kLeastTiedSize && layer.finite && !layer.kept &&
         !layer.is_fake_quantized() &&
         !std::ranges::contains(graph.outputs, layer.weight_name, &ValueInfo::name);
}

std::vector<Copies> find_copies(const Network& network, const graph::Graph& graph,
                                const std::string& scope) {
  // Copies share their size and their largest value, so few weights are ever compared.
  std::map<std::pair<size_t, float>, std::vector<Copies>> buckets;
  for (const Layer& layer : network.layers) {
    if (layer.scope != scope || !may_be_tied(layer, graph)) continue;
    std::vector<Copies>& bucket = buckets[{layer.weight.size(), layer.largest}];
    const auto found = std::ranges::find_if(bucket, [&](const Copies& copies) {
      const Tensor& known = copies.front()->weight;
      const bool same = is_equal(known, layer.weight) || is_transposed(known, layer.weight);
      known.release_pages();
      return same;
    });
    (found == bucket.end() ? bucket.emplace_back() : *found).push_back(&layer);
    layer.weight.release_pages();
  }
  std::vector<Copies> all(std::from_range, buckets | std::views::values | std::views::join);
  std::erase_if(all, [](const Copies& copies) { return copies.size() < 2; });
  return all;
}

/// The copy that is multiplied by first stays, so that its scales and its kernel do.
const Layer& copy_to_keep(const Copies& copies) {
  return **std::ranges::min_element(copies, {}, [](const Layer* layer) {
    const auto use = std::ranges::find_if(
        layer->uses, [](const WeightUse& other) { return other.layout.has_value(); });
    return std::pair(use == layer->uses.end() ? SIZE_MAX : use->position, layer->position);
  });
}

bool must_stay_apart(const Layer& copy, const Layer& kept, const Tying& tying) {
  if (&copy != &kept && tying.planned.contains(as_stored(copy.id))) return true;
  if (!tying.keeps_kernels) return false;
  const bool equal = is_equal(copy.weight, kept.weight);
  return !std::ranges::all_of(copy.uses, [&](const WeightUse& use) {
    return use.looks_up ||
           (equal && use.layout && use.layout->scale_axis == kept.layout.scale_axis);
  });
}

/// The Transpose through which products read a table that is otherwise only looked up in, if any.
const graph::Node* transpose_for_products(const Layer& layer, const Network& network) {
  const auto is_other = std::not_fn(&WeightUse::looks_up);
  if (layer.weight.rank() != 2 || std::ranges::count_if(layer.uses, is_other) != 1) return nullptr;
  const WeightUse& use = *std::ranges::find_if(layer.uses, is_other);
  const std::vector<int64_t> swap{1, 0};
  if (use.in_body || !use.node.is("Transpose") || use.node.attribute("perm", swap) != swap)
    return nullptr;
  const std::string& value = use.node.outputs.at(0);
  const bool multiplied = std::ranges::all_of(network.wiring.readers(value), [&](size_t reader) {
    const graph::Node& node = network.model.graph.nodes[reader];
    return (node.is("MatMul") || node.is("Gemm")) && node.input(1) == value;
  });
  return multiplied && !network.wiring.is_output(value) ? &use.node : nullptr;
}

/// Stores such tables as the products take them, since only then can those use integer kernels.
/// Returns the new name of each.
graph::Renames turn_tables(graph::Graph& graph, const Network& network, const Tying& tying,
                           const std::vector<Copies>& all_copies) {
  graph::Renames turned;
  for (const Layer& layer : network.layers) {
    if (!layer.scope.empty() || !may_be_tied(layer, graph) ||
        tying.planned.contains(as_stored(layer.id)) ||
        std::ranges::contains(std::views::join(all_copies), &layer))
      continue;
    const graph::Node* transpose = transpose_for_products(layer, network);
    if (!transpose) continue;
    turned[layer.weight_name] = transpose->outputs[0];
    graph.constants[transpose->outputs[0]] = transposed_matrix(layer.weight);
    graph.constants.erase(layer.weight_name);
    std::erase_if(graph.nodes,
                  [&](const graph::Node& node) { return node.name == transpose->name; });
  }
  return turned;
}

/// Each reader gets a Transpose of its own, which runtimes merge and fold. A shared one would make
/// the whole table a value that crosses the cuts of probes.
void read_transposed(graph::Graph& graph, const graph::Renames& sources, graph::Namer& namer) {
  std::vector<graph::Node> nodes;
  for (graph::Node& node : graph.nodes) {
    graph::Renames own;
    for (const std::string& value : reads(node)) {
      if (!sources.contains(value) || own.contains(value)) continue;
      own[value] = namer.fresh(value + ".t");
      nodes.push_back(
          {namer.fresh(value + ".transpose"), "Transpose", {sources.at(value)}, {own[value]}});
    }
    rename_reads(node, own);
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace

std::optional<graph::Model> with_tied_weights(const Network& network, const Tying& tying) {
  if (!network.target->takes_everything()) return std::nullopt;
  graph::Model model = network.model;
  graph::Namer namer(model.graph);
  bool tied = false;
  edit_each_graph(model.graph, [&](graph::Graph& graph, const std::string& scope) {
    graph::Renames equal;
    const std::vector<Copies> all_copies = find_copies(network, graph, scope);
    graph::Renames transposed;
    if (scope.empty()) transposed = turn_tables(graph, network, tying, all_copies);
    for (const Copies& copies : all_copies) {
      const Layer& kept = copy_to_keep(copies);
      if (std::ranges::any_of(
              copies, [&](const Layer* copy) { return must_stay_apart(*copy, kept, tying); }))
        continue;
      for (const Layer* copy : copies) {
        if (copy == &kept) continue;
        (is_equal(copy->weight, kept.weight) ? equal : transposed)[copy->weight_name] =
            kept.weight_name;
        graph.constants.erase(copy->weight_name);
      }
    }
    if (equal.empty() && transposed.empty()) return;
    tied = true;
    for (graph::Node& node : graph.nodes) rename_reads(node, equal);
    read_transposed(graph, transposed, namer);
  });
  if (!tied) return std::nullopt;
  return model;
}

}  // namespace onnxtune::quant
