#include "formats/block_kernels.h"

#include "quant/table_products.h"

namespace onnxtune::formats {
namespace {

/// MatMulNBits' `accuracy_level` for int8 arithmetic.
constexpr int64_t kInt8Level = 4;

/// One layer's constants, which the nodes of any graph below theirs may read.
class PackedLayer {
 public:
  PackedLayer(const quant::Layer& layer, Format format, const EncodedLayer& encoded,
              quant::Writer& writer)
      : info_(&info_of(format)),
        rows_(encoded.weight.codes.shape()[0]),
        blocks_(encoded.weight.codes.shape()[1]),
        width_(encoded.weight.codes.shape()[2] * 8 / info_->bits),
        codes_(writer.constant(layer.weight_name + ".q", encoded.weight.codes)) {
    // The kernels want scales of their input's type. The runtime folds the Cast as it loads.
    const Tensor halves = convert(Tensor({rows_, blocks_}, encoded.weight.scales), DataType::kHalf);
    scales_ = writer.cast(writer.constant(layer.weight_name + ".s", halves), DataType::kFloat);
    if (layer.is_looked_up()) lookup_scales_ = writer.reshape(scales_, {rows_, blocks_, 1});
    if (!encoded.smoothing.empty())
      smoothing_ = writer.constant(layer.weight_name + ".m", vector_tensor(encoded.smoothing));
    if (encoded.centre.empty()) return;
    centre_ = writer.constant(layer.weight_name + ".c", vector_tensor(encoded.centre));
    centre_product_ =
        writer.constant(layer.weight_name + ".b", vector_tensor(encoded.centre_product));
  }

  void write_product(const graph::Node& node, quant::Writer& writer) const {
    std::string input = node.input(0);
    if (!centre_.empty()) input = writer.step("Sub", {input, centre_});
    if (!smoothing_.empty()) input = writer.step("Mul", {input, smoothing_});
    const std::string& bias = centre_.empty() ? node.input(2) : centre_product_;
    const std::string product = bias.empty() ? node.outputs[0] : writer.fresh(node.name + ".p");
    graph::Node kernel{.name = node.name,
                       .op = "MatMulNBits",
                       .inputs = {input, codes_, scales_},
                       .outputs = {product},
                       .attributes = {{"K", blocks_ * width_},
                                      {"N", rows_},
                                      {"bits", int64_t{info_->bits}},
                                      {"block_size", width_}},
                       .domain = graph::kRuntimeDomain};
    if (info_->computes_in_integers()) kernel.attributes["accuracy_level"] = kInt8Level;
    writer.copy(std::move(kernel));
    // The CUDA kernel refuses a bias of its own.
    if (!bias.empty()) writer.node("Add", {product, bias}, node.outputs[0]);
  }

  void write_lookup(const graph::Node& node, quant::Writer& writer) const {
    std::string blocks = writer.fresh(node.name + ".b");
    if (info_->bits == 8) {
      // Several times as fast as the runtime's own operator.
      writer.copy({node.name, "Gather", {codes_, node.input(1)}, {blocks}});
      blocks = writer.step("Sub",
                           {writer.cast(blocks, DataType::kFloat), writer.shared(scalar(128.0F))});
      blocks = writer.step("Mul", {blocks, writer.step("Gather", {lookup_scales_, node.input(1)})});
    } else {
      writer.copy({.name = node.name,
                   .op = "GatherBlockQuantized",
                   .inputs = {codes_, node.input(1), lookup_scales_},
                   .outputs = {blocks},
                   .attributes = {{"bits", int64_t{info_->bits}},
                                  {"block_size", width_},
                                  {"gather_axis", int64_t{0}},
                                  {"quantize_axis", int64_t{2}}},
                   .domain = graph::kRuntimeDomain});
    }
    const std::string row =
        writer.constant(node.name + ".row", vector_tensor(Shape{blocks_ * width_}));
    const std::string shape =
        writer.step("Concat", {writer.step("Shape", {node.input(1)}), row}, {{"axis", int64_t{0}}});
    writer.node("Reshape", {blocks, shape}, node.outputs[0]);
  }

 private:
  const FormatInfo* info_;
  int64_t rows_;
  int64_t blocks_;
  int64_t width_;
  std::string codes_;
  std::string scales_;
  std::string lookup_scales_;
  std::string smoothing_;
  std::string centre_;
  std::string centre_product_;
};

void write_block_layers(Lowering& work) {
  std::map<std::string, size_t> layer_at;
  for (size_t i = 0; i < work.plan.size(); ++i) {
    if (!quant::is_block(work.plan[i])) continue;
    for (const std::string& path : work.network.layers[i].paths) layer_at[path] = i;
  }
  if (layer_at.empty()) return;
  work.model.opsets.emplace(graph::kRuntimeDomain, 1);
  std::map<size_t, PackedLayer> packed;
  edit_each_graph(work.model.graph, [&](graph::Graph& graph, const std::string& scope) {
    quant::Writer writer(graph, work.namer);
    for (size_t i = 0; i < work.plan.size(); ++i) {
      const quant::Layer& layer = work.network.layers[i];
      if (quant::is_block(work.plan[i]) && layer.scope == scope)
        packed.try_emplace(i, layer, work.plan[i], work.encodings.of(i, work.plan[i]), writer);
    }
    for (graph::Node& node : graph.nodes) {
      const auto layer = layer_at.find(scope + node.name);
      if (layer == layer_at.end()) {
        writer.copy(std::move(node));
      } else if (node.is("Gather")) {
        packed.at(layer->second).write_lookup(node, writer);
      } else {
        packed.at(layer->second).write_product(node, writer);
      }
    }
    writer.finish();
  });
}

}  // namespace

void lower_blocks(Lowering& work) {
  write_block_layers(work);
  quant::split_table_products(work.model.graph, work.namer);
}

}  // namespace onnxtune::formats
