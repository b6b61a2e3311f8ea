#include "quant/network.h"

#include "graph/graph.h"
#include "graph/libonnx.h"
#include "quant/device.h"
#include "quant/learnt_codes.h"
#include "quant/operators.h"
#include "quant/table_products.h"

namespace onnxtune::quant {
namespace {

struct Scope {
  const graph::Graph* graph;
  std::string prefix;
};

/// Smaller constants would save less than their decoding nodes take.
constexpr size_t kMinTableSize = 1024;

bool makes_layer(const WeightUse& use, const Tensor& tensor) {
  if (use.layout || (use.quantizes() && tensor.rank() >= 2 && tensor.size() > 0)) return true;
  const bool is_matrix =
      std::ranges::count_if(tensor.shape(), [](int64_t size) { return size > 1; }) >= 2;
  return is_matrix && (use.is_recurrent() || tensor.size() >= kMinTableSize) &&
         !use.node.named({"Cast", "Equal", "Less", "Greater", "Shape"});
}

/// A scale for each row, as embeddings need; or for each column if rows are short.
graph::WeightLayout table_layout(const Tensor& table, bool recurrent) {
  const size_t last = table.rank() - 1;
  const size_t groups = table.size() / table.dim(last) / table.dim(last - 1);
  if (!recurrent && table.dim(last) < 16) {
    return {.rows = table.dim(last),
            .columns = table.size() / table.dim(last),
            .transposed = true,
            .scale_axis = last};
  }
  return {.groups = groups,
          .rows = table.dim(last - 1),
          .columns = table.dim(last),
          .scale_axis = last - 1};
}

bool gathers_from(const graph::Node& node, const std::string& table) {
  return node.is("Gather") && node.input(0) == table && node.input(1) != table;
}

bool looks_up(const graph::Node& node, const std::string& table, const graph::Graph& graph) {
  if (!node.is("Transpose") || node.outputs.empty()) return gathers_from(node, table);
  return std::ranges::all_of(graph.nodes, [&](const graph::Node& next) {
    return !std::ranges::contains(reads(next), node.outputs[0]) ||
           gathers_from(next, node.outputs[0]);
  });
}

bool takes_learned_weights(const WeightUse& use) {
  return use.layout || use.is_recurrent() || use.looks_up || use.node.is("Gather") ||
         use.quantizes() || use.node.op == "EmbedLayerNormalization";
}

using ConstantKey = std::pair<std::string, std::string>;  // Scope and name.

class ReadFinder {
 public:
  explicit ReadFinder(const graph::Graph& graph) { visit(graph, "", 0); }

  /// The constants that something reads as a weight, in order.
  std::vector<std::pair<ConstantKey, Tensor>> weights;
  std::map<ConstantKey, std::vector<WeightUse>> reads;

 private:
  void visit(const graph::Graph& graph, const std::string& prefix, size_t position) {
    scopes_.push_back({&graph, prefix});
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const graph::Node& node = graph.nodes[index];
      if (prefix.empty()) position = index;
      for (size_t slot = 0; slot < node.inputs.size(); ++slot) note(node, slot, position);
      for (const graph::Body& body : node.bodies)
        visit(body.graph, scope_of(prefix, node, body), position);
    }
    scopes_.pop_back();
  }

  void note(const graph::Node& node, size_t slot, size_t position) {
    const std::string& name = node.inputs[slot];
    const auto holder = std::ranges::find_if(std::views::reverse(scopes_), [&](const Scope& scope) {
      return scope.graph->constant(name) != nullptr;
    });
    if (holder == scopes_.rend()) return;
    const Tensor& tensor = *holder->graph->constant(name);
    if (tensor.type() != DataType::kFloat) return;

    WeightUse use{node, slot, scopes_.back().prefix + node.name, position, scopes_.size() > 1};
    if (slot == 1 && (traits_of(node).role == Role::kLayer || is_fused_layer(node))) {
      use.layout = weight_layout(node, tensor.shape());
    }
    use.looks_up = looks_up(node, name, *scopes_.back().graph);
    const ConstantKey key{holder->prefix, name};
    std::vector<WeightUse>& all = reads[key];
    const auto as_weight = [&](const WeightUse& other) { return makes_layer(other, tensor); };
    if (as_weight(use) && std::ranges::none_of(all, as_weight)) weights.emplace_back(key, tensor);
    all.push_back(std::move(use));
  }

  std::vector<Scope> scopes_;
};

/// Names the layer after the first node that multiplies by the weight, or else that reads it.
void describe_layer(Layer& layer, const std::vector<WeightUse>& reads) {
  const auto found =
      std::ranges::find_if(reads, [](const WeightUse& use) { return use.layout.has_value(); });
  const WeightUse& first = found == reads.end() ? reads.front() : *found;
  const bool recurrent = first.is_recurrent();
  layer.op = is_table_product(first.node) ? "MatMul" : first.node.op;
  layer.layout = first.layout ? *first.layout : table_layout(layer.weight, recurrent);
  layer.unknown_use = std::ranges::none_of(reads, takes_learned_weights);
  layer.id = first.path;
  if (recurrent) layer.id += first.slot == 1 ? ".W" : ".R";
  const bool has_one_weight =
      is_table_product(first.node) ||
      ((first.layout || first.node.is("Gather")) && first.node.domain.empty());
  if (!recurrent && !has_one_weight) layer.id += text(".{}", first.slot);
}

/// Users know such a layer by the node that computes with it, not by its QuantizeLinear.
void describe_learnt_layer(Layer& layer, const Network& network) {
  layer.learnt = learnt_codes(layer, network.model);
  const auto reader = layer.learnt.defined() ? dequantized_reader(layer, network) : std::nullopt;
  if (!reader) return;
  const auto& [node, slot] = *reader;
  layer.op = node->op;
  layer.id = slot == (node->is("Gather") ? 0U : 1U) ? node->name : text("{}.{}", node->name, slot);
  layer.paths.push_back(node->name);
  layer.kept = layer.kept || network.kept.contains(node->name);
}

Layer make_layer(const ConstantKey& key, const Tensor& weight, const std::vector<WeightUse>& reads,
                 const Network& network) {
  Layer layer{.scope = key.first,
              .weight_name = key.second,
              .weight = weight,
              .position = reads.front().position,
              .single_integer_scale = !network.target->weights.per_channel};
  describe_layer(layer, reads);
  for (const WeightUse& use : reads) {
    layer.paths.push_back(use.path);
    layer.readers.push_back(use.position);
    layer.in_body = layer.in_body || use.in_body;
    layer.kept = layer.kept || network.kept.contains(use.path);
    if (!use.layout) continue;
    if (!use.in_body) layer.nodes.push_back(use.position);
    layer.single_integer_scale = layer.single_integer_scale ||
                                 use.layout->scale_axis != layer.layout.scale_axis ||
                                 (use.node.is("MatMul") && weight.rank() > 2) ||
                                 // Qualcomm's NPU misreads scales that groups share.
                                 (use.node.is("ConvTranspose") && use.layout->groups > 1 &&
                                  network.target->is_integer_only());
  }
  const auto product = std::ranges::find(reads, false, &WeightUse::looks_up);
  const bool is_alone =
      reads.size() == 1 || (std::ranges::count(reads, false, &WeightUse::looks_up) == 1 &&
                            is_table_product(product->node));
  layer.observable =
      is_alone && layer.nodes.size() == 1 && !network.model.graph.constant(product->node.input(0));
  layer.uses = reads;
  if (layer.is_fake_quantized()) describe_learnt_layer(layer, network);
  for (const float value : weight.values<float>())
    layer.largest = std::max(layer.largest, std::abs(value));
  layer.finite = all_finite(weight);
  weight.release_pages();
  return layer;
}

}  // namespace

bool is_device_table(const Layer& layer, const target::Target& target) {
  return target.is_integer_only() && std::ranges::all_of(layer.uses, [](const WeightUse& use) {
           return !use.layout && !use.in_body && is_operand(use.node, use.slot) &&
                  !takes_narrow(use.node, use.slot);
         });
}

bool computes_in_integers(const Plan& plan) {
  return std::ranges::any_of(plan,
                             [](Format format) { return info_of(format).computes_in_integers(); });
}

bool has_arithmetic(const Plan& plan, Arithmetic arithmetic) {
  return std::ranges::contains(plan, arithmetic,
                               [](Format format) { return info_of(format).arithmetic; });
}

bool Network::stays_float(size_t node) const {
  return kept.contains(model.graph.nodes[node].name) ||
         (device && device->model.computes(node) && !device->partitioner.fits(node));
}

bool Network::has_branches() const { return std::ranges::any_of(layers, &Layer::in_body); }

std::vector<bool> Network::decoding_layers() const {
  const graph::Graph& graph = model.graph;
  std::vector<bool> decodes(graph.nodes.size());
  for (const size_t reader : wiring.readers(graph.inputs.back().name)) decodes[reader] = true;
  for (size_t node = 0; node < decodes.size(); ++node) {
    if (!decodes[node]) continue;
    for (const std::string& output : graph.nodes[node].outputs) {
      for (const size_t reader : wiring.readers(output)) decodes[reader] = true;
    }
  }
  std::vector<bool> by_layer;
  for (const Layer& layer : layers) by_layer.push_back(decodes[layer.readers.back()]);
  return by_layer;
}

std::vector<const Layer*> products_of_input(const Network& network, const Layer& layer) {
  const auto input_of = [](const Layer& one) {
    const bool is_plain =
        one.observable && one.op == "MatMul" && one.weight.rank() == 2 && !one.is_looked_up();
    return is_plain ? &one.uses.front().node.input(0) : nullptr;
  };
  const std::string* input = input_of(layer);
  if (!input) return {&layer};
  std::vector<const Layer*> all;
  for (const Layer& other : network.layers) {
    if (const std::string* own = input_of(other); own && *own == *input) all.push_back(&other);
  }
  return all;
}

const Tensor* plain_bias(const graph::Node& node, const graph::Graph& graph, size_t channels) {
  const Tensor* bias = graph.constant(node.input(2));
  const bool plain = traits_of(node).takes_bias && bias && bias->type() == DataType::kFloat &&
                     bias->rank() == 1 && bias->size() == channels && all_finite(*bias) &&
                     node.attribute("alpha", 1.0F) == 1 && node.attribute("beta", 1.0F) == 1;
  return plain ? bias : nullptr;
}

Network find_layers(graph::Model model, std::set<std::string> kept,
                    std::shared_ptr<const target::Target> target) {
  graph::Wiring wiring(model.graph);
  Network network{.model = std::move(model),
                  .wiring = std::move(wiring),
                  .kept = std::move(kept),
                  .target = std::move(target)};
  const ReadFinder found(network.model.graph);
  for (const auto& [key, weight] : found.weights) {
    network.layers.push_back(make_layer(key, weight, found.reads.at(key), network));
  }

  return network;
}

std::set<std::string> nodes_to_keep(const graph::Graph& graph, const KeepFloat& keep,
                                    exec::Warnings& warnings) {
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
    for_each_graph(graph, [&](const graph::Graph& part, const std::string& scope) {
      for (const graph::Node& node : part.nodes) {
        if (lower_case(node.op) != lower_case(op)) continue;
        kept.insert(scope + node.name);
        any = true;
      }
    });
    if (any) continue;
    // One list may serve several models, so only a name that is no operator at all is an error.
    if (!graph::parameter_names(op)) {
      throw input_error(
          "@keep-float-op {}: neither ONNX nor this model has such an operator; `onnxtune "
          "inspect` lists the model's",
          op);
    }
    warnings.warn(text("@keep-float-op {} matches no node", op));
  }
  return kept;
}

}  // namespace onnxtune::quant
