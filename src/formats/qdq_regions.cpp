#include "formats/qdq_regions.h"

#include "quant/device.h"
#include "quant/kernels.h"
#include "quant/operators.h"
#include "quant/regions.h"

namespace onnxtune::formats {
namespace {

/// Rewrites the main graph's nodes for the int8 regions of one plan.
class RegionLowering {
 public:
  RegionLowering(const quant::Network& network, const Encodings& encodings, const quant::Plan& plan,
                 quant::Writer& writer)
      : network_(&network),
        gains_(&encodings.gains),
        narrow_params_(&encodings.params),
        writer_(&writer),
        regions_(find_regions(network, plan)),
        params_(assign_params(network, regions_, encodings.params, encodings.wide_params)) {
    for (const auto& [node, clamp] : regions_.clamps) merged_clamps_.insert(clamp);
    for (size_t layer = 0; layer < plan.size(); ++layer) {
      if (plan[layer] == Format::kFp32) continue;
      tables_.insert(network.layers[layer].weight_name);
      for (const size_t node : network.layers[layer].nodes) {
        encoded_[node] = &encodings.of(layer, plan[layer]);
      }
    }
  }

  void write(std::span<graph::Node> nodes) {
    for (size_t index = 0; index < graph().nodes.size(); ++index) {
      if (merged_clamps_.contains(index)) continue;
      graph::Node node = std::move(nodes[index]);
      if (!regions_.integer[index]) {
        if (integer_only() && reads_only_shape(node) && given_.contains(node.input(0)))
          node.inputs[0] = given_.at(node.input(0));
        writer_->copy(std::move(node));
        continue;
      }
      if (is_idle_clamp(node)) {
        const std::string form =
            integer_form(node.input(0), params_.at(node.outputs[0]).bits, false);
        give(node.outputs[0], form);
        writer_->barrier(form, node.outputs[0]);
        continue;
      }
      if (target().bias_type == DataType::kInt32) write_bias(index, node);
      read_in_integers(index, node);
      if (regions_.results.contains(index) || integer_only()) {
        write_with_int8_result(index, std::move(node));
      } else {
        write_with_float_result(std::move(node));
      }
    }
  }

 private:
  const graph::Graph& graph() const { return network_->model.graph; }

  const target::Target& target() const { return *network_->target; }
  bool integer_only() const { return network_->fills_segments(); }
  static bool reads_only_shape(const graph::Node& node) {
    return node.is("Shape") || node.is("Size");
  }

  /// What an integer node gives may be within the bounds already. The clamp would then only stand
  /// between a DequantizeLinear and the QuantizeLinear that undoes it.
  bool is_idle_clamp(const graph::Node& node) const {
    const auto source = network_->wiring.producer(node.input(0));
    return source && (regions_.integer[*source] || merged_clamps_.contains(*source)) &&
           params_.contains(node.input(0)) && params_.contains(node.outputs[0]) &&
           enforces(params_.at(node.input(0)), node, graph());
  }

  DataType type_of(const quant::QuantParams& params) const {
    return target().activations.type(params.bits);
  }

  /// Those with which a node of that width reads a tensor.
  quant::QuantParams params_in(const std::string& tensor, int bits) const {
    const quant::QuantParams& own = params_.at(tensor);
    if (bits == quant::kWideBits) return own.widened(target().activations.symmetric);
    return own.bits == bits ? own : narrow_params_->at(tensor);
  }

  quant::QuantParams params_read(size_t index, size_t slot) const {
    const graph::Node& node = graph().nodes[index];
    const int bits = regions_.bits_read(index, node, slot);
    const Tensor* constant = graph().constant(node.input(slot));
    return constant ? quant::constant_params(*constant, target(), bits)
                    : params_in(node.input(slot), bits);
  }

  void read_in_integers(size_t index, graph::Node& node) {
    const std::vector<std::string> activations = int8_inputs(*network_, graph().nodes[index]);
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      std::string& input = node.inputs[slot];
      const Tensor* constant = graph().constant(input);
      if (std::ranges::contains(activations, input)) {
        const auto producer = network_->wiring.producer(input);
        const std::set<size_t>& first = regions_.first_segment;
        input = integer_form(input, regions_.bits_read(index, node, slot),
                             first.contains(index) && !(producer && first.contains(*producer)));
      } else if (integer_only() && constant && constant->type() == DataType::kFloat &&
                 !encoded_.contains(index) && !tables_.contains(input) &&
                 quant::is_operand(node, slot)) {
        const quant::QuantParams params = params_read(index, slot);
        input = writer_->quantized_constant(input, *constant, params, type_of(params));
      }
    }
  }

  /// The DequantizeLinear's output that integer nodes of that width read in place of `tensor`.
  std::string integer_form(const std::string& tensor, int bits, bool enters_device) {
    const quant::QuantParams params = params_in(tensor, bits);
    const bool has_input_type =
        enters_device && target().input_type != DataType::kFloat && bits == quant::kNarrowBits;
    const DataType type = has_input_type ? target().input_type : type_of(params);
    std::string& form = forms_[{tensor, type}];
    if (!form.empty()) return form;

    form = writer_->fresh(tensor + ".d");
    if (const auto given = given_.find(tensor); given != given_.end()) {
      writer_->round_trip(tensor, given->second, form, params, type);
      return form;
    }
    // The runtime would move the conversion to before a MaxPool, where there are more values.
    const auto producer = network_->wiring.producer(tensor);
    const bool guarded =
        (producer && graph().nodes[*producer].is("MaxPool")) || could_saturate(tensor);
    const Tensor gains = quant::gains_of(*gains_, tensor);
    const std::string source = guarded || gains.defined() ? writer_->fresh(tensor + ".p") : tensor;
    if (source != tensor) writer_->barrier(tensor, source, gains);
    writer_->round_trip(tensor, source, form, params, type);
    return form;
  }

  /// A conversion right after a layer with learnt codes would move it to an integer kernel, where
  /// codes of 8 bits saturate on a target that has only 7.
  bool could_saturate(const std::string& tensor) const {
    if (target().weights.bits == quant::kNarrowBits) return false;
    const auto producer = network_->wiring.producer(tensor);
    if (!producer) return false;
    const graph::Node& node = graph().nodes[*producer];
    const quant::Role role = quant::traits_of(node).role;
    if (role == quant::Role::kClamp || role == quant::Role::kMove)
      return could_saturate(node.input(0));
    const auto weight = network_->wiring.producer(node.input(1));
    return role == quant::Role::kLayer && weight && graph().nodes[*weight].is("DequantizeLinear");
  }

  void give(const std::string& tensor, const std::string& form) {
    given_[tensor] = forms_[{tensor, type_of(params_.at(tensor))}] = form;
  }

  void write_bias(size_t index, graph::Node& node) {
    const Tensor* own = graph().constant(node.input(2));
    const bool is_norm = quant::is_norm(node) && graph().constant(node.input(1));
    if (!own || !(encoded_.contains(index) || is_norm)) return;
    const EncodedLayer gain{{.scales = {is_norm ? params_read(index, 1).scale : 0}}};
    const EncodedLayer& layer = is_norm ? gain : *encoded_.at(index);
    const std::string name = node.inputs[2];
    const std::span<const float> bias = own->values<float>();
    std::vector<float> scales = layer.weight.scales;
    for (float& scale : scales) scale *= params_read(index, 0).scale;
    // The groups of a ConvTranspose share their scales.
    for (size_t i = 0; i + 1 < scales.size() && scales.size() < bias.size(); ++i)
      scales.push_back(scales[i]);
    std::vector<int32_t> codes;
    for (size_t channel = 0; channel < bias.size(); ++channel) {
      const double code = std::nearbyint(double{bias[channel]} / scales[channel % scales.size()]);
      codes.push_back(static_cast<int32_t>(std::clamp(code, -0x1p30, 0x1p30)));
    }
    scales = layer.times_gains(std::move(scales));
    const bool per_channel = scales.size() > 1;
    node.inputs[2] = writer_->fresh(name + ".d");
    graph::Node& decoder = writer_->node(
        "DequantizeLinear",
        {writer_->constant(name + ".q", Tensor(own->shape(), std::move(codes))),
         writer_->constant(name + ".s", per_channel ? vector_tensor(scales) : scalar(scales[0]))},
        node.inputs[2]);
    if (per_channel) decoder.attributes["axis"] = int64_t{0};
  }

  void write_with_int8_result(size_t index, graph::Node node) {
    const auto [first, end] = regions_.results.equal_range(index);
    if (const auto clamp = regions_.clamps.find(index); clamp != regions_.clamps.end()) {
      const graph::Node& activation = graph().nodes[clamp->second];
      if (enforces(params_.at(first->second), activation, graph())) {
        node.outputs = activation.outputs;
      } else {
        writer_->copy(std::exchange(node, activation));
      }
    }
    std::map<std::string, std::string> unrounded;
    for (const auto& [own, result] : std::ranges::subrange(first, end))
      *std::ranges::find(node.outputs, result) = unrounded[result] = writer_->fresh(result + ".f");
    writer_->copy(std::move(node));

    for (const auto& [result, source] : unrounded) {
      const Tensor gains = quant::gains_of(*gains_, result);
      const bool guarded = gains.defined() || needs_barrier(result);
      const std::string form = guarded ? writer_->fresh(result + ".d") : result;
      give(result, form);
      writer_->round_trip(result, source, form, params_.at(result), type_of(params_.at(result)));
      if (guarded) writer_->barrier(form, result, quant::inverse_gains(gains));
    }
  }

  /// Whether a float node reads `tensor`, with a node still to come that could be rewritten.
  bool needs_barrier(const std::string& tensor) const {
    const std::span<const size_t> readers = network_->wiring.readers(tensor);
    const auto first = std::ranges::find_if(readers, [&](size_t i) {
      return !regions_.integer[i] && !(integer_only() && reads_only_shape(graph().nodes[i]));
    });
    if (first == readers.end()) return false;
    for (size_t i = *first; i < graph().nodes.size(); ++i) {
      const graph::Node& node = graph().nodes[i];
      if (quant::traits_of(node).role == quant::Role::kLayer || !node.bodies.empty() ||
          (integer_only() && regions_.integer[i]))
        return true;
    }
    return false;
  }

  /// The runtime gives up on the integer kernel if only some readers quantize the result, if a
  /// Relu or a Clip follows, or if it can merge a MatMul and an Add into a float Gemm first.
  void write_with_float_result(graph::Node node) {
    const std::string result = node.outputs[0];
    const bool guarded = regions_.tensors.contains(result) ||
                         std::ranges::any_of(network_->wiring.readers(result), [&](size_t index) {
                           const graph::Node& reader = graph().nodes[index];
                           return quant::traits_of(reader).role == quant::Role::kClamp ||
                                  (node.is("MatMul") && reader.is("Add"));
                         });
    const std::string own = guarded ? writer_->fresh(result + ".f") : result;
    writer_->copy(std::move(node)).outputs[0] = own;
    if (guarded) writer_->barrier(own, result);
  }

  const quant::Network* network_;
  const quant::ChannelGains* gains_;
  const quant::ActivationParams* narrow_params_;
  quant::Writer* writer_;
  quant::Regions regions_;
  quant::ActivationParams params_;
  std::set<size_t> merged_clamps_;                 ///< Written with the node before them.
  std::map<size_t, const EncodedLayer*> encoded_;  ///< By node.
  std::set<std::string> tables_;                   ///< Constants that their layers wrote.
  std::map<std::pair<std::string, DataType>, std::string> forms_;
  std::map<std::string, std::string> given_;  ///< The form in which an integer node gave a tensor.
};

}  // namespace

void lower_regions(Lowering& work) {
  graph::Graph& graph = work.model.graph;
  quant::Writer writer(graph, work.namer);
  // The weights' decoders come first, and the rest are in the float model's order.
  const size_t decoders = graph.nodes.size() - work.network.model.graph.nodes.size();
  for (graph::Node& node : std::span(graph.nodes).first(decoders)) writer.copy(std::move(node));
  RegionLowering(work.network, work.encodings, work.plan, writer)
      .write(std::span(graph.nodes).subspan(decoders));
  writer.finish();
}

}  // namespace onnxtune::formats
