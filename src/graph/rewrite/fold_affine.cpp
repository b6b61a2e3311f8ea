// Passes that move a scale and a shift into a layer's weight and bias.

#include <cmath>

#include "graph/rewrite/passes.h"
#include "graph/weight_layout.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

/// The values of a float constant that holds one number per channel, or one for all.
std::optional<std::vector<float>> per_channel(const Tensor* tensor, size_t channels) {
  if (!tensor || tensor->type() != DataType::kFloat) return std::nullopt;
  const std::span<const float> values = tensor->values<float>();
  if (values.size() == 1) return std::vector<float>(channels, values[0]);
  if (values.size() != channels || tensor->dim(tensor->rank() - 1) != channels) return std::nullopt;
  return std::vector<float>(values.begin(), values.end());
}

/// Zeros if the node has no bias; nothing if it is not a constant per channel.
std::optional<std::vector<float>> bias_of(const Node& node, const Graph& graph, size_t channels) {
  if (node.input(2).empty()) return std::vector<float>(channels);
  return per_channel(graph.constant(node.input(2)), channels);
}

void set_bias(Node& node, Graph& graph, Namer& namer, std::vector<float> bias) {
  node.inputs.resize(3);
  node.inputs[2] = namer.fresh(node.name + ".bias");
  graph.constants[node.inputs[2]] = vector_tensor(std::move(bias));
}

/// The layout of the node's weight, if that is a constant which nothing else reads.
std::optional<WeightLayout> own_weight(const Node& node, const Graph& graph, const Wiring& wiring) {
  const Tensor* weight = graph.constant(node.input(1));
  if (!weight || weight->type() != DataType::kFloat || !wiring.only_reader(node.input(1)) ||
      is_fused_layer(node)) {
    return std::nullopt;
  }
  return weight_layout(node, weight->shape());
}

void scale_channels(Tensor& weight, const WeightLayout& layout, std::span<const double> factors) {
  const std::span<const float> values = weight.values<float>();
  std::vector<float> scaled(values.size());
  for (size_t channel = 0; channel < layout.channels(); ++channel) {
    for (size_t column = 0; column < layout.columns; ++column) {
      const size_t at = layout.index(channel, column);
      scaled[at] = static_cast<float>(values[at] * factors[channel]);
    }
  }
  weight = Tensor(weight.shape(), std::move(scaled));
}

void simplify_one_gemm(Node& node, Graph& graph, const Wiring& wiring, Namer& namer) {
  const Tensor* weight = graph.constant(node.input(1));
  const auto layout = weight ? weight_layout(node, weight->shape()) : std::nullopt;
  if (!layout) return;
  const float alpha = node.attribute("alpha", 1.0F);
  if (alpha != 1 && own_weight(node, graph, wiring)) {
    scale_channels(graph.constants[node.input(1)], *layout,
                   std::vector<double>(layout->channels(), alpha));
    node.attributes.erase("alpha");
  }
  const float beta = node.attribute("beta", 1.0F);
  auto bias = bias_of(node, graph, layout->channels());
  if (!bias) return;
  node.attributes.erase("beta");
  const Tensor* stored = graph.constant(node.input(2));
  if (!stored || (beta == 1 && stored->rank() == 1 && stored->size() == bias->size())) return;
  for (float& value : *bias) value *= beta;
  set_bias(node, graph, namer, std::move(*bias));
}

bool fold_into(Node& layer, const Node& norm, Graph& graph, const Wiring& wiring, Namer& namer) {
  const auto layout = own_weight(layer, graph, wiring);
  if (!layout || layer.is("MatMul") || layer.attribute("beta", 1.0F) != 1) return false;
  const size_t channels = layout->channels();
  auto bias = bias_of(layer, graph, channels);
  const auto gain = per_channel(graph.constant(norm.input(1)), channels);
  const auto shift = per_channel(graph.constant(norm.input(2)), channels);
  const auto mean = per_channel(graph.constant(norm.input(3)), channels);
  const auto variance = per_channel(graph.constant(norm.input(4)), channels);
  if (!bias || !gain || !shift || !mean || !variance) return false;

  const double epsilon = norm.attribute("epsilon", 1e-5F);
  std::vector<double> factors(channels);
  for (size_t c = 0; c < channels; ++c) {
    factors[c] = (*gain)[c] / std::sqrt((*variance)[c] + epsilon);
    (*bias)[c] = static_cast<float>((double{(*bias)[c]} - (*mean)[c]) * factors[c] + (*shift)[c]);
  }
  scale_channels(graph.constants[layer.input(1)], *layout, factors);
  set_bias(layer, graph, namer, std::move(*bias));
  layer.outputs = norm.outputs;
  return true;
}

bool is_inference_norm(const Node& node) {
  return node.is("BatchNormalization") && node.outputs.size() == 1 &&
         node.attribute<int64_t>("training_mode", 0) == 0;
}

}  // namespace

void simplify_gemm(Graph& graph) {
  Namer namer(graph);
  edit_each_graph(graph, [&](Graph& part, const std::string&) {
    const Wiring wiring(part);
    for (Node& node : part.nodes) {
      if (node.is("Gemm")) simplify_one_gemm(node, part, wiring, namer);
    }
  });
}

void fold_batch_norm(Graph& graph) {
  Namer namer(graph);
  edit_each_graph(graph, [&](Graph& part, const std::string&) {
    const Wiring wiring(part);
    for (Node& norm : part.nodes) {
      if (!is_inference_norm(norm) || !wiring.only_reader(norm.input(0))) continue;
      const auto layer = wiring.producer(norm.input(0));
      if (layer && fold_into(part.nodes[*layer], norm, part, wiring, namer)) norm.op.clear();
    }
    std::erase_if(part.nodes, [](const Node& node) { return node.op.empty(); });
  });
}

}  // namespace onnxtune::graph
