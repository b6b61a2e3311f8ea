#include "quant/network.h"

#include <fnmatch.h>

#include <ranges>

#include "graph/normalize.h"
#include "quant/operators.h"

namespace onnxtune {
namespace {

/// One node's read of a constant.
struct Read {
  const Node* node;
  std::string path;
  size_t position;  ///< The main-graph node that is, or holds, `node`.
  bool in_body;
  std::optional<WeightLayout> layout;  ///< Set if it is read as a weight.
};

struct Scope {
  const Graph* graph;
  std::string prefix;
};

using ConstantKey = std::pair<std::string, std::string>;  // Scope and name.

class ReadFinder {
 public:
  explicit ReadFinder(const Graph& graph) { visit(graph, "", 0); }

  /// The constants that something reads as a weight, in order.
  std::vector<std::pair<ConstantKey, Tensor>> weights;
  std::map<ConstantKey, std::vector<Read>> reads;

 private:
  void visit(const Graph& graph, const std::string& prefix, size_t position) {
    scopes_.push_back({&graph, prefix});
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const Node& node = graph.nodes[index];
      if (prefix.empty()) position = index;
      for (size_t slot = 0; slot < node.inputs.size(); ++slot) note(node, slot, position);
      for (const Body& body : node.bodies)
        visit(body.graph, scope_of(prefix, node, body), position);
    }
    scopes_.pop_back();
  }

  void note(const Node& node, size_t slot, size_t position) {
    const std::string& name = node.inputs[slot];
    const auto holder = std::ranges::find_if(std::views::reverse(scopes_), [&](const Scope& scope) {
      return scope.graph->constant(name) != nullptr;
    });
    if (holder == scopes_.rend()) return;
    const Tensor& tensor = *holder->graph->constant(name);
    if (tensor.type() != DataType::kFloat) return;

    Read read{&node, scopes_.back().prefix + node.name, position, scopes_.size() > 1};
    if (slot == 1 && traits_of(node).role == Role::kLayer) {
      read.layout = weight_layout(node, tensor.shape());
    }
    const ConstantKey key{holder->prefix, name};
    std::vector<Read>& all = reads[key];
    const auto as_weight = [](const Read& other) { return other.layout.has_value(); };
    if (read.layout && std::ranges::none_of(all, as_weight)) weights.emplace_back(key, tensor);
    all.push_back(std::move(read));
  }

  std::vector<Scope> scopes_;
};

/// Whether the node's result is a model output, but for its shape and a final Softmax, and that
/// output is a row of scores.
bool gives_final_scores(const Node& node, const Graph& graph, const Wiring& wiring) {
  std::string value = node.outputs[0];
  while (const auto reader = wiring.only_reader(value)) {
    const Node& next = graph.nodes[*reader];
    if (traits_of(next).role != Role::kMove && !next.is("Softmax") && !next.is("LogSoftmax")) break;
    value = next.outputs[0];
  }
  const auto output = std::ranges::find(graph.outputs, value, &ValueInfo::name);
  if (output == graph.outputs.end()) return false;
  const std::vector<Dim> dims = output->dims.value_or(std::vector<Dim>{});
  return dims.size() >= 2 &&
         std::all_of(dims.begin() + 2, dims.end(), [](const Dim& dim) { return dim.size == 1; });
}

std::string int8_obstacle(const Read& read, const Layer& layer, const Network& network) {
  const Node& node = *read.node;
  const Graph& graph = network.model.graph;
  if (network.model.opset() < kPerChannelOpset) return "int8 needs opset 13";
  if (read.in_body) return "its input is inside a branch or a loop, where it cannot be measured";
  if (!read.layout) return text("{} reads its weight too", node.op);
  const OperatorTraits traits = traits_of(node);
  if (traits.kernel == IntegerKernel::kNone) return text("{} has no integer kernel", node.op);
  if (layer.weight.rank() == 1) return "a vector weight has no integer kernel";
  if (graph.constant(node.input(0))) return "its input is a constant";
  if (node.attribute("alpha", 1.0F) != 1 ||
      (!node.input(2).empty() && !plain_bias(node, graph, read.layout->channels()))) {
    return "its bias or scaling has no integer kernel";
  }
  if (traits.kernel == IntegerKernel::kIntegerResult &&
      gives_final_scores(node, graph, network.wiring)) {
    return "its integer kernel would round the final scores";
  }
  return {};
}

Layer make_layer(const ConstantKey& key, const Tensor& weight, const std::vector<Read>& reads,
                 const Network& network) {
  Layer layer{.scope = key.first,
              .weight_name = key.second,
              .weight = weight,
              .position = reads.front().position};
  for (const Read& read : reads) {
    layer.in_body = layer.in_body || read.in_body;
    if (network.kept.contains(read.path)) layer.keep_in_float("it is to be kept in float");
    if (!read.layout) continue;
    if (layer.id.empty()) {
      layer.id = read.path;
      layer.op = read.node->op;
      layer.layout = *read.layout;
    }
    if (!read.in_body) layer.nodes.push_back(read.position);
    layer.single_int8_scale = layer.single_int8_scale ||
                              read.layout->scale_axis != layer.layout.scale_axis ||
                              (read.node->is("MatMul") && weight.rank() > 2);
  }
  layer.observable = reads.size() == 1 && !layer.in_body &&
                     !network.model.graph.constant(reads.front().node->input(0));

  float largest = 0;
  for (const float value : weight.values<float>()) largest = std::max(largest, std::abs(value));
  if (!all_finite(weight)) layer.keep_in_float("its weight holds NaN or infinity");
  if (largest > 65504) layer.forbid(Format::kW16, "its weight is too large for half precision");
  for (const Read& read : reads) layer.forbid(Format::kInt8, int8_obstacle(read, layer, network));
  return layer;
}

}  // namespace

void Layer::forbid(Format format, const std::string& reason) {
  if (can_take(format)) obstacles[format] = reason;
}

void Layer::keep_in_float(const std::string& reason) {
  for (const Format format : kFormats) {
    if (format != Format::kFp32) forbid(format, reason);
  }
}

Plan Network::uniform_plan(Format format) const {
  Plan plan;
  for (const Layer& layer : layers) plan.push_back(layer.can_take(format) ? format : Format::kFp32);
  return plan;
}

const Tensor* plain_bias(const Node& node, const Graph& graph, size_t channels) {
  const Tensor* bias = graph.constant(node.input(2));
  const bool plain = traits_of(node).takes_bias && bias && bias->type() == DataType::kFloat &&
                     bias->rank() == 1 && bias->size() == channels && all_finite(*bias) &&
                     node.attribute("alpha", 1.0F) == 1 && node.attribute("beta", 1.0F) == 1;
  return plain ? bias : nullptr;
}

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

Network analyse(Model model, std::set<std::string> kept) {
  Wiring wiring(model.graph);
  Network network{.model = std::move(model), .wiring = std::move(wiring), .kept = std::move(kept)};
  const ReadFinder found(network.model.graph);
  for (const auto& [key, weight] : found.weights) {
    network.layers.push_back(make_layer(key, weight, found.reads.at(key), network));
  }
  return network;
}

}  // namespace onnxtune
