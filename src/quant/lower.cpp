#include "quant/lower.h"

#include <utility>

#include "quant/operators.h"
#include "quant/regions.h"

namespace onnxtune {
namespace {

/// Adds constants and nodes to one graph, under names that are free in the whole model.
class Writer {
 public:
  Writer(Graph& graph, Namer& namer) : graph_(&graph), namer_(&namer) {}

  std::string fresh(const std::string& wanted) { return namer_->fresh(wanted); }

  std::string constant(const std::string& wanted, Tensor value) {
    std::string name = fresh(wanted);
    graph_->constants[name] = std::move(value);
    return name;
  }

  Node& node(const std::string& op, std::vector<std::string> inputs, const std::string& output) {
    // Short, since a small model may have hundreds of these.
    return copy({.name = fresh(text("{}{}", op.front(), namer_->size())),
                 .op = op,
                 .inputs = std::move(inputs),
                 .outputs = {output}});
  }

  Node& copy(Node node) { return nodes_.emplace_back(std::move(node)); }

  /// ONNX Runtime rewrites float nodes that touch a QuantizeLinear or a DequantizeLinear: it
  /// quantizes a Conv between the two, per tensor. It does not look through a Sum of one input,
  /// as it does through Identity, Cast, Reshape and Mul by 1.
  void barrier(const std::string& input, const std::string& output) {
    node("Sum", {input}, output);
  }

  /// Writes `input` -> QuantizeLinear -> DequantizeLinear -> `output`.
  void round_trip(const std::string& name, const std::string& input, const std::string& output,
                  const Affine& grid) {
    const std::string scale = constant(name + ".s", scalar(grid.scale));
    std::string& zero = zero_points_[grid.zero_point];
    if (zero.empty()) zero = constant(text("zero{}", grid.zero_point), scalar(grid.zero_point));
    const std::string codes = fresh(name + ".q");
    node("QuantizeLinear", {input, scale, zero}, codes);
    node("DequantizeLinear", {codes, scale, zero}, output);
  }

  std::vector<Node> take_nodes() { return std::exchange(nodes_, {}); }

 private:
  Graph* graph_;
  Namer* namer_;
  std::vector<Node> nodes_;
  std::map<uint8_t, std::string> zero_points_;
};

/// Writes the nodes that give the layer's weight under its old name.
void decode_weight(const Layer& layer, Format format, const RoundedWeight& weight, Writer& writer) {
  const std::string& name = layer.weight_name;
  const std::string codes = writer.constant(name + ".q", weight.codes);
  const size_t axis = layer.layout.scale_axis.value_or(0);
  Shape shape;
  if (weight.scales.size() > 1) shape = {static_cast<int64_t>(weight.scales.size())};

  if (format == Format::kInt8) {
    const Tensor zeros(shape, std::vector<int8_t>(weight.scales.size()));
    Node& node = writer.node("DequantizeLinear",
                             {codes, writer.constant(name + ".s", Tensor(shape, weight.scales)),
                              writer.constant(name + ".z", zeros)},
                             name);
    if (!shape.empty()) node.attributes["axis"] = static_cast<int64_t>(axis);
    return;
  }
  // Runtimes fold Cast and Mul when they load. They keep a DequantizeLinear, and would run it on
  // every call, with slower kernels after it.
  const std::string widened = format == Format::kW16 ? name : writer.fresh(name + ".f");
  writer.node("Cast", {codes}, widened).attributes["to"] =
      int64_t{std::to_underlying(DataType::kFloat)};
  if (format == Format::kW16) return;
  if (!shape.empty()) shape.resize(layer.weight.rank() - axis, 1);
  writer.node("Mul", {widened, writer.constant(name + ".s", Tensor(shape, weight.scales))}, name);
}

/// Rewrites the main graph's nodes for the int8 regions of one plan.
class RegionLowering {
 public:
  RegionLowering(const Network& network, const Encodings& encodings, const Plan& plan,
                 Writer& writer)
      : network_(&network),
        writer_(&writer),
        regions_(find_regions(network, plan)),
        grids_(assign_grids(network, regions_, encodings.grids)) {
    for (size_t layer = 0; layer < plan.size(); ++layer) {
      if (plan[layer] == Format::kFp32) continue;
      for (const size_t node : network.layers[layer].nodes) {
        encoded_[node] = &encodings.of(layer, plan[layer]);
      }
    }
  }

  void write() {
    std::set<size_t> written_clamps;
    for (const auto& [node, clamp] : regions_.clamps) written_clamps.insert(clamp);
    for (size_t index = 0; index < graph().nodes.size(); ++index) {
      if (written_clamps.contains(index)) continue;
      Node node = graph().nodes[index];
      if (const auto layer = encoded_.find(index); layer != encoded_.end()) {
        write_bias(node, *layer->second, regions_.integer[index]);
      }
      if (!regions_.integer[index]) {
        writer_->copy(std::move(node));
        continue;
      }
      for (size_t slot = 0; slot < activation_inputs(node).size(); ++slot) {
        node.inputs[slot] = int8_form(node.inputs[slot]);
      }
      if (regions_.results.contains(index)) {
        write_with_int8_result(index, std::move(node));
      } else {
        write_with_float_result(std::move(node));
      }
    }
  }

 private:
  const Graph& graph() const { return network_->model.graph; }

  /// The DequantizeLinear's output that int8 nodes read in place of `tensor`.
  std::string int8_form(const std::string& tensor) {
    std::string& form = int8_forms_[tensor];
    if (form.empty()) {
      form = writer_->fresh(tensor + ".d");
      // The runtime would move the conversion to before a MaxPool, where there are more values.
      const auto producer = network_->wiring.producer(tensor);
      const bool guarded = producer && graph().nodes[*producer].is("MaxPool");
      const std::string source = guarded ? writer_->fresh(tensor + ".p") : tensor;
      if (guarded) writer_->barrier(tensor, source);
      writer_->round_trip(tensor, source, form, grids_.at(tensor));
    }
    return form;
  }

  void write_bias(Node& node, const EncodedLayer& layer, bool integer) {
    const Tensor* own = graph().constant(node.input(2));
    if (!own || (!integer && layer.bias.empty())) return;
    const std::string name = node.inputs[2];
    if (!integer) {
      node.inputs[2] = writer_->constant(name + ".c", vector_tensor(layer.bias));
      return;
    }
    const std::span<const float> bias = layer.bias.empty() ? own->values<float>() : layer.bias;
    std::vector<float> scales = layer.weight.scales;
    for (float& scale : scales) scale *= grids_.at(node.input(0)).scale;
    std::vector<int32_t> codes;
    for (size_t channel = 0; channel < bias.size(); ++channel) {
      const double code = std::nearbyint(double{bias[channel]} / scales[channel % scales.size()]);
      codes.push_back(static_cast<int32_t>(std::clamp(code, -0x1p30, 0x1p30)));
    }
    const bool per_channel = scales.size() > 1;
    node.inputs[2] = writer_->fresh(name + ".d");
    Node& decoder = writer_->node(
        "DequantizeLinear",
        {writer_->constant(name + ".q", vector_tensor(std::move(codes))),
         writer_->constant(name + ".s", per_channel ? vector_tensor(scales) : scalar(scales[0]))},
        node.inputs[2]);
    if (per_channel) decoder.attributes["axis"] = int64_t{0};
  }

  void write_with_int8_result(size_t index, Node node) {
    const std::string& result = regions_.results.at(index);
    const Affine& grid = grids_.at(result);
    const std::string unrounded = writer_->fresh(result + ".f");
    Node* last = &writer_->copy(std::move(node));
    if (const auto clamp = regions_.clamps.find(index); clamp != regions_.clamps.end()) {
      const Node& activation = graph().nodes[clamp->second];
      if (!enforces(grid, activation, graph())) last = &writer_->copy(activation);
    }
    last->outputs[0] = unrounded;

    const bool guarded = needs_barrier(result);
    const std::string& form = int8_forms_[result] =
        guarded ? writer_->fresh(result + ".d") : result;
    writer_->round_trip(result, unrounded, form, grid);
    if (guarded) writer_->barrier(form, result);
  }

  /// Whether a float node reads `tensor`, with a layer still to come that could be rewritten.
  bool needs_barrier(const std::string& tensor) const {
    const std::span<const size_t> readers = network_->wiring.readers(tensor);
    const auto first =
        std::ranges::find_if(readers, [&](size_t i) { return !regions_.integer[i]; });
    if (first == readers.end()) return false;
    return std::ranges::any_of(std::span(graph().nodes).subspan(*first), [](const Node& node) {
      return traits_of(node).role == Role::kLayer || !node.bodies.empty();
    });
  }

  /// The runtime gives up on the integer kernel if only some readers quantize the result, if a
  /// Relu or a Clip follows, or if it can merge a MatMul and an Add into a float Gemm first.
  void write_with_float_result(Node node) {
    const std::string result = node.outputs[0];
    const bool guarded =
        regions_.tensors.contains(result) ||
        std::ranges::any_of(network_->wiring.readers(result), [&](size_t index) {
          const Node& reader = graph().nodes[index];
          return traits_of(reader).role == Role::kClamp || (node.is("MatMul") && reader.is("Add"));
        });
    const std::string own = guarded ? writer_->fresh(result + ".f") : result;
    writer_->copy(std::move(node)).outputs[0] = own;
    if (guarded) writer_->barrier(own, result);
  }

  const Network* network_;
  Writer* writer_;
  Regions regions_;
  Grids grids_;
  std::map<size_t, const EncodedLayer*> encoded_;  ///< By node.
  std::map<std::string, std::string> int8_forms_;
};

}  // namespace

Model lower(const Network& network, const Encodings& encodings, const Plan& plan) {
  ensure(plan.size() == network.layers.size(), "one format for each layer");
  Model model = network.model;
  Namer namer(model.graph);
  edit_each_graph(model.graph, [&](Graph& graph, const std::string& scope) {
    Writer writer(graph, namer);
    for (size_t i = 0; i < plan.size(); ++i) {
      const Layer& layer = network.layers[i];
      if (plan[i] == Format::kFp32 || layer.scope != scope) continue;
      graph.constants.erase(layer.weight_name);
      decode_weight(layer, plan[i], encodings.of(i, plan[i]).weight, writer);
    }
    if (scope.empty()) {
      RegionLowering(network, encodings, plan, writer).write();
    } else {
      for (Node& node : graph.nodes) writer.copy(std::move(node));
    }
    graph.nodes = writer.take_nodes();
  });
  prune(model.graph);
  return model;
}

Model lower_one_activation(const Network& network, const Encodings& encodings,
                           const std::string& tensor) {
  Model model = network.model;
  Namer namer(model.graph);
  Writer writer(model.graph, namer);
  const auto round = [&](const std::string& input, const std::string& output) {
    const std::string form = writer.fresh(tensor + ".d");
    writer.round_trip(tensor, input, form, encodings.grids.at(tensor));
    writer.barrier(form, output);
  };
  // An output must keep its name, so there the unrounded value gets the new one.
  const std::string other = writer.fresh(tensor + ".r");
  const bool is_output = network.wiring.is_output(tensor) && network.wiring.producer(tensor);
  if (!is_output && !network.wiring.producer(tensor)) round(tensor, other);
  for (Node& node : model.graph.nodes) {
    const bool produces = std::ranges::contains(node.outputs, tensor);
    std::ranges::replace(is_output ? node.outputs : node.inputs, tensor, other);
    writer.copy(std::move(node));
    if (produces) round(is_output ? other : tensor, is_output ? tensor : other);
  }
  model.graph.nodes = writer.take_nodes();
  return model;
}

size_t layer_bytes(const Network& network, const Encodings& encodings, size_t layer,
                   Format format) {
  const Layer& original = network.layers[layer];
  if (format == Format::kFp32) return original.weight.bytes().size();
  const RoundedWeight& weight = encodings.of(layer, format).weight;
  const size_t name = original.weight_name.size();
  const size_t stored = weight.codes.bytes().size();
  // The rest is the decoding nodes, and the names that they repeat.
  if (format == Format::kW16) return stored + 2 * name + 36;
  if (format == Format::kW8) return stored + 4 * weight.scales.size() + 6 * name + 84;
  return stored + 9 * weight.scales.size() + 18 * name + 300;
}

}  // namespace onnxtune
