#include "formats/half_nodes.h"

#include <mutex>
#include <ranges>

#include "exec/executor.h"
#include "graph/libonnx.h"
#include "quant/operators.h"
#include "quant/sensitive_nodes.h"

namespace onnxtune::formats {
namespace {

/// Samples to come may go further than those seen.
constexpr float kHeadroom = 4;
/// Halves lose digits below 6e-5, so a tensor's largest values must be well above that.
constexpr float kSmallestPeak = 1e-3F;

/// The largest magnitude in each tensor.
using Peaks = std::map<std::string, float>;

/// These sum many values, square them, or place or pick by them, inside the operator.
bool needs_float(const graph::Node& node) {
  return node.op.contains("Normalization") ||
         node.named({"Resize", "Upsample", "Reciprocal", "CumSum", "TopK", "Range", "RoiAlign",
                     "GridSample", "LRN", "Floor", "Ceil", "Round", "Mod"}) ||
         node.named({"Softplus", "LogSoftmax", "LpPool", "GlobalLpPool", "Det", "DFT", "STFT",
                     "Sin", "Cos", "Tan", "RandomNormalLike", "RandomUniformLike", "EyeLike",
                     "Bernoulli", "CastLike"}) ||
         (node.op.starts_with("Reduce") && !node.named({"ReduceMax", "ReduceMin"}));
}

/// Without data: whether a node may make values that a half cannot hold, or bring them back.
bool may_blow_up(const graph::Node& node) {
  return node.named({"Pow", "Exp", "Reciprocal", "ReduceSum", "ReduceProd", "ReduceSumSquare",
                     "CumSum", "Cast"}) ||
         (node.is("Mul") && node.input(0) == node.input(1));
}
bool normalises(const graph::Node& node, const graph::Graph& graph) {
  if (node.is("Div")) return !graph.constant(node.input(1));
  if (node.is("Clip")) return !node.input(1).empty() && !node.input(2).empty();
  return node.op.contains("Normalization") || quant::traits_of(node).role == quant::Role::kLayer ||
         node.named({"Softmax", "Sigmoid", "Tanh", "Log", "Erf"});
}

float peak_of(const Tensor& tensor) {
  float peak = 0;
  for (const float value : tensor.values<float>()) peak = std::max(peak, std::abs(value));
  tensor.release_pages();
  return peak;
}

bool fits(float peak, float headroom) {
  return peak * headroom <= quant::kLargestHalf && (peak == 0 || peak >= kSmallestPeak);
}

/// Follows float32 through the operators' schemas, which also works after an operator that shape
/// inference does not know. Returns the nodes that have a half form, with the slots that change.
HalfNodes nodes_with_half_form(const graph::Model& model) {
  const graph::Graph& graph = model.graph;
  std::unordered_set<std::string> floats;
  for (const ValueInfo& input : graph.inputs) {
    if (input.type == DataType::kFloat) floats.insert(input.name);
  }
  for (const auto& [name, tensor] : graph.constants) {
    if (tensor.type() == DataType::kFloat) floats.insert(name);
  }
  HalfNodes forms;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const graph::Node& node = graph.nodes[index];
    if (node.is("Cast") && node.attribute<int64_t>("to", 0) == 1) floats.insert(node.outputs[0]);
    const graph::TypeRule rule = type_rule(node, model.opset());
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
    // A sparse constant has no peak that we could read or measure.
    const bool is_opaque = std::ranges::any_of(node.inputs, [&](const std::string& input) {
      return graph.opaque_constants.contains(input);
    });
    if (rule.first_output_takes_half && !is_opaque) forms[index] = std::move(slots);
  }
  return forms;
}

std::vector<std::string> values_of(const graph::Node& node, const HalfSlots& slots) {
  std::vector<std::string> values;
  for (const size_t slot : slots.inputs) values.push_back(node.inputs[slot]);
  for (const size_t slot : slots.outputs) values.push_back(node.outputs[slot]);
  return values;
}

Peaks measure_peaks(const quant::Network& network, const HalfNodes& forms,
                    const data::Dataset& data, const engine::Engine& engine,
                    exec::Executor& executor) {
  const graph::Graph& graph = network.model.graph;
  Peaks peaks;
  std::vector<std::string> names;
  for (const auto& [index, slots] : forms) {
    for (const std::string& value : values_of(graph.nodes[index], slots)) {
      if (!graph.constant(value) && peaks.emplace(value, 0).second) names.push_back(value);
    }
  }
  if (names.empty()) return peaks;
  const auto session = engine.load(expose(network.model, names), 1);
  const data::Samples& samples = data.splits().calibration;
  std::mutex mutex;
  executor.begin_stage("measuring ranges", samples.size());
  const auto measure = [&](size_t i) -> exec::Record {
    std::vector<float> found;
    const auto run = [&] { return session->run(data.feed(samples[i])); };
    for (const Tensor& value : about(data.example(samples[i]).name, run))
      found.push_back(peak_of(value));
    return {.tensors = {vector_tensor(std::move(found))}};
  };
  const auto take = [&](size_t, const exec::Record& record) {
    const std::scoped_lock lock(mutex);
    for (size_t i = 0; i < names.size(); ++i)
      peaks[names[i]] = std::max(peaks[names[i]], record.tensors.at(0).values<float>()[i]);
  };
  executor.map({text("{} peaks", names.size()), samples, measure, take});
  return peaks;
}

bool cancels(const graph::Node& node, const graph::Graph& graph, const Peaks& peaks) {
  constexpr float kMaxLoss = 30;
  const auto peak = [&](const std::string& value) {
    const Tensor* constant = graph.constant(value);
    return constant ? peak_of(*constant) : peaks.at(value);
  };
  return node.named({"Add", "Sub"}) &&
         std::max(peak(node.input(0)), peak(node.input(1))) > kMaxLoss * peak(node.outputs[0]);
}

/// Gives an infinite peak to every tensor that might be too large.
Peaks assume_peaks(const graph::Graph& graph) {
  Peaks peaks;
  for (const graph::Node& node : graph.nodes) {
    const bool large_input = std::ranges::any_of(node.inputs, [&](const std::string& input) {
      const Tensor* constant = graph.constant(input);
      if (!constant || constant->type() != DataType::kFloat) return peaks.contains(input);
      return peak_of(*constant) * kHeadroom > quant::kLargestHalf;
    });
    if (!may_blow_up(node) && (!large_input || normalises(node, graph))) continue;
    for (const std::string& output : node.outputs) {
      if (!output.empty()) peaks[output] = INFINITY;
    }
  }
  return peaks;
}

}  // namespace

HalfNodes choose_half_nodes(const quant::Network& network, SearchSpace& space,
                            const data::Dataset* data, const engine::Engine& engine,
                            exec::Executor& executor) {
  if (!space.any_allows(Format::kFp16)) return {};
  const graph::Graph& graph = network.model.graph;
  const HalfNodes forms = nodes_with_half_form(network.model);
  const std::vector<bool> exact = index_nodes(network);
  const std::vector<bool> sensitive = small_value_nodes(network);
  Peaks peaks = data ? measure_peaks(network, forms, *data, engine, executor) : assume_peaks(graph);

  const auto obstacle = [&](size_t index) -> std::string {
    const graph::Node& node = graph.nodes[index];
    if (!forms.contains(index) || needs_float(node)) return text("{} stays in float32", node.op);
    if (network.stays_float(index)) return "it is to be kept in float";
    if (exact[index]) return "it computes indices";
    if (sensitive[index]) return "small values matter there";
    if (data && cancels(node, graph, peaks)) return "it takes a small difference of large values";
    for (const std::string& value : values_of(node, forms.at(index))) {
      const Tensor* constant = graph.constant(value);
      const float peak = constant ? peak_of(*constant) : peaks[value];
      if (constant ? fits(peak, 1) : fits(peak, kHeadroom)) continue;
      return text("'{}' may be too {} for half precision", value, peak > 1 ? "large" : "small");
    }
    return {};
  };
  HalfNodes safe;
  for (const auto& [index, slots] : forms) {
    if (obstacle(index).empty()) safe[index] = slots;
  }
  for (size_t i = 0; i < space.size(); ++i) {
    for (const size_t reader : network.wiring.readers(network.layers[i].weight_name)) {
      if (!safe.contains(reader)) space.forbid(i, Format::kFp16, obstacle(reader));
    }
  }
  return safe;
}

}  // namespace onnxtune::formats
