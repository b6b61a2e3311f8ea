#include "quant/half_nodes.h"

#include <mutex>

#include "graph/libonnx.h"
#include "quant/operators.h"

namespace onnxtune {
namespace {

constexpr float kLargestHalf = 65504;
/// Samples to come may go further than those seen.
constexpr float kHeadroom = 4;
/// Halves lose digits below 6e-5, so a tensor's largest values must be well above that.
constexpr float kSmallestPeak = 1e-3F;

/// The largest magnitude in each tensor.
using Peaks = std::map<std::string, float>;

bool is_any_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::contains(ops, node.op);
}

/// These sum many values, square them, or place or pick by them, inside the operator.
bool needs_float(const Node& node) {
  return node.op.contains("Normalization") ||
         (node.op.starts_with("Reduce") && !is_any_of(node, {"ReduceMax", "ReduceMin"})) ||
         is_any_of(node, {"Resize",
                          "Upsample",
                          "Reciprocal",
                          "CumSum",
                          "TopK",
                          "Range",
                          "RoiAlign",
                          "GridSample",
                          "LRN",
                          "Floor",
                          "Ceil",
                          "Round",
                          "Mod",
                          "Softplus",
                          "LogSoftmax",
                          "LpPool",
                          "GlobalLpPool",
                          "Det",
                          "DFT",
                          "STFT",
                          "Sin",
                          "Cos",
                          "Tan",
                          "RandomNormalLike",
                          "RandomUniformLike",
                          "EyeLike",
                          "Bernoulli",
                          "CastLike"});
}

/// Without data: whether a node may make values that a half cannot hold, or bring them back.
bool may_blow_up(const Node& node) {
  return is_any_of(node, {"Pow", "Exp", "Reciprocal", "ReduceSum", "ReduceProd", "ReduceSumSquare",
                          "CumSum", "Cast"}) ||
         (node.is("Mul") && node.input(0) == node.input(1));
}
bool normalises(const Node& node) {
  return node.op.contains("Normalization") || traits_of(node).role == Role::kLayer ||
         is_any_of(node, {"Softmax", "Sigmoid", "Tanh", "Div", "Log", "Erf", "Clip"});
}

float peak_of(const Tensor& tensor) {
  float peak = 0;
  for (const float value : tensor.values<float>()) peak = std::max(peak, std::abs(value));
  return peak;
}

bool fits(float peak, float headroom) {
  return peak * headroom <= kLargestHalf && (peak == 0 || peak >= kSmallestPeak);
}

/// Follows float32 through the operators' schemas, which also works after an operator that shape
/// inference does not know. Returns the nodes that have a half form, with the slots that change.
std::map<size_t, HalfSlots> nodes_with_half_form(const Model& model) {
  const Graph& graph = model.graph;
  std::unordered_set<std::string> floats;
  for (const ValueInfo& input : graph.inputs) {
    if (input.type == DataType::kFloat) floats.insert(input.name);
  }
  for (const auto& [name, tensor] : graph.constants) {
    if (tensor.type() == DataType::kFloat) floats.insert(name);
  }
  std::map<size_t, HalfSlots> forms;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.is("Cast") && node.attribute<int64_t>("to", 0) == 1) floats.insert(node.outputs[0]);
    const TypeRule rule = type_rule(node, model.opset());
    if (rule.outputs.empty() || !node.bodies.empty()) continue;
    HalfSlots slots;
    bool is_float = false;
    for (size_t slot = 0; slot < rule.inputs.size(); ++slot) {
      if (node.inputs[slot].empty() || rule.inputs[slot] != rule.outputs[0]) continue;
      slots.inputs.push_back(slot);
      is_float = is_float || floats.contains(node.inputs[slot]);
    }
    if (!is_float) continue;
    for (size_t slot = 0; slot < rule.outputs.size(); ++slot) {
      if (node.outputs[slot].empty() || rule.outputs[slot] != rule.outputs[0]) continue;
      slots.outputs.push_back(slot);
      floats.insert(node.outputs[slot]);
    }
    if (rule.first_output_takes_half) forms[index] = std::move(slots);
  }
  return forms;
}

/// The nodes whose results become indices, shapes or scales before any layer sees them.
std::vector<bool> exact_nodes(const Network& network) {
  const std::vector<Node>& nodes = network.model.graph.nodes;
  std::vector<bool> exact(nodes.size());
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = nodes[index];
    const auto target = static_cast<DataType>(node.attribute<int64_t>("to", 1));
    const bool all = exact[index] || (node.is("Cast") && !is_floating(target)) ||
                     is_any_of(node, {"Range", "Equal"});
    if ((!all && !is_any_of(node, {"Resize", "Upsample"})) ||
        is_any_of(node, {"Shape", "Size", "ArgMax", "TopK"}))
      continue;
    for (size_t slot = all ? 0 : 1; slot < node.inputs.size(); ++slot) {
      const auto producer = network.wiring.producer(node.inputs[slot]);
      if (producer && traits_of(nodes[*producer]).role != Role::kLayer) exact[*producer] = true;
    }
  }
  return exact;
}

std::vector<std::string> values_of(const Node& node, const HalfSlots& slots) {
  std::vector<std::string> values;
  for (const size_t slot : slots.inputs) values.push_back(node.inputs[slot]);
  for (const size_t slot : slots.outputs) values.push_back(node.outputs[slot]);
  return values;
}

Peaks measure_peaks(const Network& network, const std::map<size_t, HalfSlots>& forms,
                    const Dataset& data, const Engine& engine, Context& context) {
  const Graph& graph = network.model.graph;
  Peaks peaks;
  std::vector<std::string> names;
  for (const auto& [index, slots] : forms) {
    for (const std::string& value : values_of(graph.nodes[index], slots)) {
      if (!graph.constant(value) && peaks.emplace(value, 0).second) names.push_back(value);
    }
  }
  if (names.empty()) return peaks;
  const auto session = engine.load(expose(network.model, names), 1);
  const Samples& samples = data.splits().calibration;
  std::mutex mutex;
  context.begin_stage("measuring ranges", samples.size());
  context.run_steps(samples.size(), [&](size_t sample) {
    const Tensors values = session->run(data.feed(samples[sample]));
    for (size_t i = 0; i < names.size(); ++i) {
      const float peak = peak_of(values[i]);
      const std::scoped_lock lock(mutex);
      peaks[names[i]] = std::max(peaks[names[i]], peak);
    }
  });
  return peaks;
}

/// Gives an infinite peak to every tensor that might be too large.
Peaks assume_peaks(const Graph& graph) {
  Peaks peaks;
  for (const Node& node : graph.nodes) {
    const bool large_input = std::ranges::any_of(node.inputs, [&](const std::string& input) {
      const Tensor* constant = graph.constant(input);
      if (!constant || constant->type() != DataType::kFloat) return peaks.contains(input);
      return peak_of(*constant) * kHeadroom > kLargestHalf;
    });
    if (!may_blow_up(node) && (!large_input || normalises(node))) continue;
    for (const std::string& output : node.outputs) {
      if (!output.empty()) peaks[output] = INFINITY;
    }
  }
  return peaks;
}

}  // namespace

void choose_half_nodes(Network& network, const Dataset* data, const Engine& engine,
                       Context& context) {
  if (!std::ranges::contains(network.uniform_plan(Format::kFp16), Format::kFp16)) return;
  const Graph& graph = network.model.graph;
  const std::map<size_t, HalfSlots> forms = nodes_with_half_form(network.model);
  const std::vector<bool> exact = exact_nodes(network);
  Peaks peaks = data ? measure_peaks(network, forms, *data, engine, context) : assume_peaks(graph);

  const auto obstacle = [&](size_t index) -> std::string {
    const Node& node = graph.nodes[index];
    if (!forms.contains(index) || needs_float(node)) return text("{} stays in float32", node.op);
    if (network.kept.contains(node.name)) return "it is to be kept in float";
    if (exact[index]) return "it computes indices";
    for (const std::string& value : values_of(node, forms.at(index))) {
      const Tensor* constant = graph.constant(value);
      const float peak = constant ? peak_of(*constant) : peaks[value];
      if (constant ? fits(peak, 1) : fits(peak, kHeadroom)) continue;
      return text("'{}' may be too {} for half precision", value, peak > 1 ? "large" : "small");
    }
    return {};
  };
  network.half_nodes.clear();
  for (const auto& [index, slots] : forms) {
    if (obstacle(index).empty()) network.half_nodes[index] = slots;
  }
  for (Layer& layer : network.layers) {
    for (const size_t reader : network.wiring.readers(layer.weight_name)) {
      if (!network.half_nodes.contains(reader)) layer.forbid(Format::kFp16, obstacle(reader));
    }
  }
}

}  // namespace onnxtune
