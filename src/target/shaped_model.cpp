#include "target/shaped_model.h"

#include "graph/interface.h"
#include "graph/libonnx.h"

namespace onnxtune::target {
namespace {

/// Raising a Softmax to opset 13 wraps it in a Flatten and a Reshape, unless its rank is known.
/// Where it turns out to work on the last axis, this unwraps it, so that no node that the user
/// never wrote is held against the model.
size_t unwrap_softmaxes(graph::Graph& graph, const ShapedModel& shaped) {
  const graph::Wiring& wiring = shaped.wiring();
  size_t count = 0;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const graph::Node& softmax = shaped.nodes()[index];
    if (!softmax.is("Softmax") && !softmax.is("LogSoftmax")) continue;
    const auto before = wiring.producer(softmax.input(0));
    const auto after = wiring.only_reader(softmax.outputs[0]);
    if (!before || !after) continue;
    const graph::Node& flatten = shaped.nodes()[*before];
    const graph::Node& reshape = shaped.nodes()[*after];
    const auto shape = wiring.producer(reshape.input(1));
    const auto& dims = shaped.info(flatten.input(0)).dims;
    if (!flatten.is("Flatten") || !reshape.is("Reshape") || !shape || !dims) continue;
    const graph::Node& measure = shaped.nodes()[*shape];
    const auto axis = flatten.attribute<int64_t>("axis", 1);
    if (!measure.is("Shape") || measure.inputs != flatten.inputs || !measure.attributes.empty() ||
        softmax.attribute<int64_t>("axis", -1) != -1 ||
        (axis != -1 && axis != std::ssize(*dims) - 1))
      continue;
    graph.nodes[*after] = {softmax.name, softmax.op, flatten.inputs, reshape.outputs};
    ++count;
  }
  return count;
}

/// ONNX's inference does not know that these keep their input's type and shape.
bool is_runtime_activation(const graph::Node& node) {
  constexpr std::array<std::string_view, 4> kOps{"Gelu", "BiasGelu", "FastGelu", "QuickGelu"};
  return node.domain == graph::kRuntimeDomain && std::ranges::contains(kOps, node.op);
}

}  // namespace

ShapedModel::ShapedModel(graph::Model normalized)
    : model_(std::move(normalized)), wiring_(model_.graph), flow_(model_.graph) {
  // Opset 14 changes no meaning, but only from there is a Reshape to a computed shape inferred.
  graph::Model inferred = model_;
  if (inferred.opset() == 13) inferred.opsets[""] = 14;
  for (graph::Node& node : inferred.graph.nodes) {
    if (is_runtime_activation(node)) node = {node.name, "Identity", {node.input(0)}, node.outputs};
  }
  infos_ = infer_values(inferred);
  // What an output declares may be vaguer than what follows from the inputs.
  for (const ValueInfo& output : infer_outputs(inferred)) {
    if (output.is_fixed()) infos_[output.name] = output;
  }
  for (const auto& [name, tensor] : model_.graph.constants)
    infos_[name] = {name, tensor.type(), fixed_dims(tensor.shape())};
}

const ValueInfo& ShapedModel::info(const std::string& value) const {
  static const ValueInfo unknown;
  const auto found = infos_.find(value);
  return found == infos_.end() ? unknown : found->second;
}

std::vector<std::string> ShapedModel::activations(const graph::Node& node) const {
  std::vector<std::string> values;
  std::unordered_set<std::string> seen;
  for (std::string& value : reads(node)) {
    if (flow_.is_activation(value) && seen.insert(value).second) values.push_back(std::move(value));
  }
  return values;
}

double ShapedModel::elements(const std::string& value) const {
  double count = 1;
  for (const int64_t size : info(value).sizes()) count *= size < 0 ? 1 : static_cast<double>(size);
  return count;
}

double ShapedModel::multiplies(const graph::Node& node) const {
  const auto size = [&](const std::string& value, size_t axis, bool from_end = false) {
    const Shape dims = info(value).sizes();
    if (axis >= dims.size()) return 1.0;
    return static_cast<double>(
        std::max<int64_t>(1, dims[from_end ? dims.size() - 1 - axis : axis]));
  };
  const std::string& weight = node.input(1);
  if (node.outputs.empty()) return 0;
  if (node.is("Conv")) return elements(node.outputs[0]) * elements(weight) / size(weight, 0);
  if (node.is("ConvTranspose")) return elements(node.input(0)) * elements(weight) / size(weight, 0);
  if (node.is("Gemm"))
    return elements(node.outputs[0]) *
           size(weight, node.attribute<int64_t>("transB", 0) == 0 ? 0 : 1);
  if (node.is("MatMul") && !info(node.outputs[0]).dims) return elements(weight);
  if (node.is("MatMul"))
    return elements(node.outputs[0]) *
           std::max(size(node.input(0), 0, true), size(weight, 1, true));
  if (node.named({"LSTM", "GRU", "RNN"}))
    return size(node.input(0), 0) * size(node.input(0), 1) *
           (elements(weight) + elements(node.input(2)));
  return 0;
}

ShapedModel with_shapes_folded(graph::Model normalized, const graph::Evaluate& evaluate) {
  constexpr int kMostRounds = 32;
  for (int round = 1;; ++round) {
    ShapedModel shaped(normalized);
    size_t replaced = unwrap_softmaxes(normalized.graph, shaped);
    for (graph::Node& node : normalized.graph.nodes) {
      if (!node.is("Shape") || !shaped.is_fixed(node.input(0))) continue;
      const Shape sizes = shaped.info(node.input(0)).sizes();
      const auto place = [&](const char* key, int64_t usual) {
        const int64_t axis = node.attribute(key, usual);
        return sizes.begin() + std::clamp<int64_t>(axis < 0 ? axis + std::ssize(sizes) : axis, 0,
                                                   std::ssize(sizes));
      };
      const auto start = place("start", 0);
      const Tensor value = vector_tensor(Shape(start, std::max(start, place("end", INT32_MAX))));
      node = {node.name, "Constant", {}, node.outputs, {{"value", value}}};
      ++replaced;
    }
    if (replaced == 0 || round == kMostRounds) return shaped;
    lift_constants(normalized.graph);
    fold_constants(normalized, evaluate);
    prune(normalized.graph);
  }
}

}  // namespace onnxtune::target
