#include "quant/network.h"

#include <ranges>

#include "graph/rewrite/normalize.h"
#include "quant/device.h"
#include "quant/operators.h"

namespace onnxtune {
namespace {

/// One node's read of a constant.
struct Read {
  const Node* node;
  std::string path;
  size_t position;  ///< The main-graph node that is, or holds, `node`.
  bool in_body;
  std::optional<WeightLayout> layout;  ///< Set if the node multiplies by it.
  size_t slot = 0;
};

struct Scope {
  const Graph* graph;
  std::string prefix;
};

/// Smaller constants would save less than their decoding nodes take.
constexpr size_t kMinTableSize = 1024;

bool is_recurrent_weight(const Read& read) {
  return (read.slot == 1 || read.slot == 2) &&
         (read.node->is("LSTM") || read.node->is("GRU") || read.node->is("RNN"));
}

bool makes_layer(const Read& read, const Tensor& tensor) {
  if (read.layout) return true;
  const bool is_matrix =
      std::ranges::count_if(tensor.shape(), [](int64_t size) { return size > 1; }) >= 2;
  return is_matrix && (is_recurrent_weight(read) || tensor.size() >= kMinTableSize) &&
         !read.node->named({"Cast", "Equal", "Less", "Greater", "Shape"});
}

/// A scale for each row, as embeddings need; or for each column if rows are short.
WeightLayout table_layout(const Tensor& table, bool recurrent) {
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
    read.slot = slot;
    if (slot == 1 && traits_of(node).role == Role::kLayer) {
      read.layout = weight_layout(node, tensor.shape());
    }
    const ConstantKey key{holder->prefix, name};
    std::vector<Read>& all = reads[key];
    const auto as_weight = [&](const Read& other) { return makes_layer(other, tensor); };
    if (as_weight(read) && std::ranges::none_of(all, as_weight)) weights.emplace_back(key, tensor);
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
  const std::optional<std::vector<Dim>>& declared = output->dims;
  if (!declared) return false;
  const std::vector<Dim>& dims = *declared;
  return dims.size() >= 2 &&
         std::all_of(dims.begin() + 2, dims.end(), [](const Dim& dim) { return dim.size == 1; });
}

std::string int8_obstacle(const Read& read, const Layer& layer, const Network& network) {
  const Node& node = *read.node;
  const Graph& graph = network.model.graph;
  if (network.model.opset() < kPerChannelOpset) return "int8 needs opset 13";
  if (read.in_body) return "its input is inside a branch or a loop, where it cannot be measured";
  // The table is of ONNX Runtime's kernels. A device that has only integers brings its own.
  const bool has_own_kernels = network.target->is_integer_only();
  if (!read.layout && has_own_kernels) return text("the weights of {} stay in float", node.op);
  if (!read.layout) return text("{} has no integer kernel for this weight", node.op);
  const OperatorTraits traits = traits_of(node);
  if (traits.kernel == IntegerKernel::kNone && !has_own_kernels)
    return text("{} has no integer kernel", node.op);
  if (layer.weight.rank() == 1) return "a vector weight has no integer kernel";
  if (graph.constant(node.input(0))) return "its input is a constant";
  if (node.attribute("alpha", 1.0F) != 1 ||
      (!node.input(2).empty() && !plain_bias(node, graph, read.layout->channels()))) {
    return "its bias or scaling has no integer kernel";
  }
  if (traits.kernel == IntegerKernel::kIntegerResult && !has_own_kernels &&
      gives_final_scores(node, graph, network.wiring)) {
    return "its integer kernel would round the final scores";
  }
  return {};
}

std::string dynamic_obstacle(const Read& read, const Layer& layer, const Network& network) {
  const Node& node = *read.node;
  if (network.model.opset() < 11) return "int8-dynamic needs opset 11";
  if (node.is("LSTM") && is_recurrent_weight(read) && node.attribute<int64_t>("layout", 0) == 0)
    return {};
  if (!read.layout || traits_of(node).kernel == IntegerKernel::kNone || layer.weight.rank() == 1) {
    return text("{} has no integer kernel for this weight", node.op);
  }
  if (node.attribute("alpha", 1.0F) != 1 || node.attribute("beta", 1.0F) != 1)
    return "its scaling has no integer kernel";
  return {};
}

/// Names the layer after the first node that multiplies by the weight, or else that reads it.
void describe_layer(Layer& layer, const std::vector<Read>& reads) {
  const auto found =
      std::ranges::find_if(reads, [](const Read& read) { return read.layout.has_value(); });
  const Read& first = found == reads.end() ? reads.front() : *found;
  const bool recurrent = is_recurrent_weight(first);
  layer.op = first.node->op;
  layer.layout = first.layout ? *first.layout : table_layout(layer.weight, recurrent);
  layer.unknown_use = !first.layout && !recurrent && !first.node->is("Gather");
  layer.id = first.path;
  if (recurrent) layer.id += first.slot == 1 ? ".W" : ".R";
  if (layer.unknown_use) layer.id += text(".{}", first.slot);
}

void pair_lstm_weights(std::vector<Layer>& layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].op != "LSTM" || layers[i].partner) continue;
    const bool paired = i + 1 < layers.size() && layers[i].paths == layers[i + 1].paths &&
                        layers[i].can_take(Format::kInt8Dynamic) &&
                        layers[i + 1].can_take(Format::kInt8Dynamic);
    if (paired) {
      layers[i].partner = i + 1;
      layers[i + 1].partner = i;
    } else {
      layers[i].forbid(Format::kInt8Dynamic, "the LSTM's other weight cannot take it");
    }
  }
}

Layer make_layer(const ConstantKey& key, const Tensor& weight, const std::vector<Read>& reads,
                 const Network& network) {
  Layer layer{.scope = key.first,
              .weight_name = key.second,
              .weight = weight,
              .position = reads.front().position,
              .single_int8_scale = !network.target->weights.per_channel};
  describe_layer(layer, reads);
  for (const Read& read : reads) {
    layer.paths.push_back(read.path);
    layer.readers.push_back(read.position);
    layer.in_body = layer.in_body || read.in_body;
    layer.kept = layer.kept || network.kept.contains(read.path);
    if (!read.layout) continue;
    if (!read.in_body) layer.nodes.push_back(read.position);
    layer.single_int8_scale = layer.single_int8_scale ||
                              read.layout->scale_axis != layer.layout.scale_axis ||
                              (read.node->is("MatMul") && weight.rank() > 2);
  }
  layer.observable = reads.size() == 1 && layer.nodes.size() == 1 &&
                     !network.model.graph.constant(reads.front().node->input(0));
  if (layer.kept) layer.keep_in_float("it is to be kept in float");

  float largest = 0;
  for (const float value : weight.values<float>()) largest = std::max(largest, std::abs(value));
  if (!all_finite(weight)) layer.keep_in_float("its weight holds NaN or infinity");
  // Rounded, such a value can become infinite, and its error does.
  if (largest > 1e15F) layer.keep_in_float("it holds huge values, as masks do");
  if (largest > 0 && largest < 1e-15F) layer.keep_in_float("its values are too small to scale");
  weight.release_pages();
  for (const Format format : {Format::kW16, Format::kFp16, Format::kW4}) {
    if (largest > kLargestHalf) layer.forbid(format, "its weight is too large for half precision");
    if (largest > 0 && largest < 1e-5F)
      layer.forbid(format, "its weight is too small for half precision");
  }
  if (layer.in_body) layer.forbid(Format::kFp16, "it is inside a branch or a loop");
  if (weight.size() % 2 != 0 || network.model.opset() < 10)
    layer.forbid(Format::kW4, "its weight cannot be packed in pairs");
  for (const Format format : {Format::kW10, Format::kW6}) {
    if (weight.size() % 4 != 0 || network.model.opset() < 10)
      layer.forbid(format, "its weight cannot be packed in fours");
  }
  for (const Read& read : reads) {
    layer.forbid(Format::kInt8, int8_obstacle(read, layer, network));
    layer.forbid(Format::kInt8Dynamic, dynamic_obstacle(read, layer, network));
  }
  for (const Format format : kFormats) {
    if (!network.target->has(format))
      layer.forbid(format, text("the target has no {}", to_string(format)));
  }
  return layer;
}

}  // namespace

void Layer::forbid(Format format, const std::string& reason) {
  if (can_take(format)) obstacles[format] = reason;
}

void Layer::allow_only(std::span<const Format> asked) {
  for (const Format format : kFormats) {
    if (format != Format::kFp32 && !std::ranges::contains(asked, format))
      forbid(format, "it was not asked for");
  }
}

void Layer::keep_in_float(const std::string& reason) {
  for (const Format format : kFormats) {
    if (format != Format::kFp32) forbid(format, reason);
  }
}

bool computes_in_integers(const Plan& plan) {
  return std::ranges::contains(plan, Format::kInt8) ||
         std::ranges::contains(plan, Format::kInt8Dynamic);
}

bool Network::stays_float(size_t node) const {
  return kept.contains(model.graph.nodes[node].name) ||
         (device && device->model.computes(node) && !device->partitioner.fits(node));
}

bool Network::has_branches() const { return std::ranges::any_of(layers, &Layer::in_body); }

bool Network::any_can_take(Format format) const {
  return std::ranges::any_of(layers, [&](const Layer& layer) { return layer.can_take(format); });
}

Plan Network::uniform_plan(Format format) const {
  Plan plan;
  for (const Layer& layer : layers) plan.push_back(layer.can_take(format) ? format : Format::kFp32);
  return plan;
}

void Network::assign(Plan& plan, size_t layer, Format format) const {
  plan[layer] = format;
  if (format == Format::kInt8Dynamic) plan[layers[layer].partner.value_or(layer)] = format;
}

Plan Network::single_plan(size_t layer, Format format) const {
  Plan plan(layers.size(), Format::kFp32);
  assign(plan, layer, format);
  return plan;
}

const Tensor* plain_bias(const Node& node, const Graph& graph, size_t channels) {
  const Tensor* bias = graph.constant(node.input(2));
  const bool plain = traits_of(node).takes_bias && bias && bias->type() == DataType::kFloat &&
                     bias->rank() == 1 && bias->size() == channels && all_finite(*bias) &&
                     node.attribute("alpha", 1.0F) == 1 && node.attribute("beta", 1.0F) == 1;
  return plain ? bias : nullptr;
}

Network analyse(Model model, std::set<std::string> kept, Target target) {
  Wiring wiring(model.graph);
  Network network{.model = std::move(model),
                  .wiring = std::move(wiring),
                  .kept = std::move(kept),
                  .target = std::make_shared<Target>(std::move(target))};
  const ReadFinder found(network.model.graph);
  for (const auto& [key, weight] : found.weights) {
    network.layers.push_back(make_layer(key, weight, found.reads.at(key), network));
  }
  pair_lstm_weights(network.layers);
  return network;
}

}  // namespace onnxtune
