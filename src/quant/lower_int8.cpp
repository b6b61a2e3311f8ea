#include "quant/lower_steps.h"
#include "quant/operators.h"
#include "quant/regions.h"

namespace onnxtune {
namespace {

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

  void write(std::span<Node> nodes) {
    std::set<size_t> written_clamps;
    for (const auto& [node, clamp] : regions_.clamps) written_clamps.insert(clamp);
    for (size_t index = 0; index < graph().nodes.size(); ++index) {
      if (written_clamps.contains(index)) continue;
      Node node = std::move(nodes[index]);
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

void lower_int8(Lowering& work) {
  Graph& graph = work.model.graph;
  Writer writer(graph, work.namer);
  // The weights' decoders come first, and the rest are in the float model's order.
  const size_t decoders = graph.nodes.size() - work.network.model.graph.nodes.size();
  for (Node& node : std::span(graph.nodes).first(decoders)) writer.copy(std::move(node));
  RegionLowering(work.network, work.encodings, work.plan, writer)
      .write(std::span(graph.nodes).subspan(decoders));
  writer.finish();
}

}  // namespace onnxtune
