#include "formats/standard_blocks.h"

#include "base/error.h"
#include "graph/libonnx.h"
#include "graph/rewrite/passes.h"
#include "graph/rewrite/rewriter.h"
#include "quant/kernels.h"
#include "quant/writer.h"

namespace onnxtune::formats {
namespace {

constexpr int64_t kBlockedOpset = 21;
constexpr int64_t kInt4IrVersion = 10;

bool is_fused_back(const graph::Node& node, const graph::Wiring& wiring) {
  return node.op == "MatMulNBits" && node.attribute<int64_t>("bits", 0) == 4 &&
         node.attributes.contains("accuracy_level") && wiring.only_reader(node.input(1));
}

/// From unsigned codes by channel to int4 [inputs, channels].
Tensor signed_transposed(const Tensor& codes, size_t inputs) {
  const std::span<const uint8_t> given = codes.values<uint8_t>();
  const size_t channels = codes.dim(0);
  std::string bytes(given.size(), 0);
  quant::for_each_in_tiles(channels, inputs, [&](size_t channel, size_t input) {
    const size_t from = channel * inputs + input;
    const size_t to = input * channels + channel;
    const int code = (given[from / 2] >> (from % 2 * 4) & 15) ^ 8;
    bytes[to / 2] = static_cast<char>(bytes[to / 2] | code << (to % 2 * 4));
  });
  codes.release_pages();
  return {DataType::kInt4,
          {static_cast<int64_t>(inputs), codes.shape()[0]},
          Bytes::own(std::move(bytes))};
}

}  // namespace

bool has_only_standard_operators(const graph::Model& model) {
  bool standard = true;
  for_each_graph(model.graph, [&](const graph::Graph& graph, const std::string&) {
    standard = standard &&
               !std::ranges::contains(graph.nodes, graph::kRuntimeDomain, &graph::Node::domain);
  });
  return standard;
}

graph::Model with_standard_blocks(graph::Model model) {
  const graph::Wiring wiring(model.graph);
  graph::Model other = model;
  if (std::erase_if(other.graph.nodes,
                    [&](const auto& node) { return is_fused_back(node, wiring); }) == 0 ||
      !has_only_standard_operators(other))
    return model;
  // libonnx forgets that its scales go by channel from that opset on.
  if (model.opset() < kBlockedOpset && uses(model.graph, "GroupNormalization")) return model;
  try {
    other = model.opset() < kBlockedOpset ? convert_opset(model, kBlockedOpset) : model;
  } catch (const InputError&) {
    return model;
  }
  name_nodes(other.graph);
  other.ir_version = std::max(other.ir_version, kInt4IrVersion);
  other.opsets.erase(graph::kRuntimeDomain);
  graph::Namer namer(other.graph);
  quant::Writer writer(other.graph, namer);
  for (graph::Node& node : other.graph.nodes) {
    if (node.op != "MatMulNBits") {
      writer.copy(std::move(node));
      continue;
    }
    Tensor& codes = other.graph.constants.at(node.input(1));
    codes = signed_transposed(codes, node.attribute<int64_t>("K", 0));
    const std::string weight =
        writer.step("DequantizeLinear", {node.input(1), writer.step("Transpose", {node.input(2)})},
                    {{"axis", int64_t{0}}, {"block_size", node.attributes.at("block_size")}});
    // The runtime would make a float Gemm of a MatMul and an Add.
    const std::optional<size_t> reader = wiring.only_reader(node.outputs[0]);
    const bool is_added = reader && model.graph.nodes[*reader].is("Add");
    const std::string product = is_added ? writer.fresh(node.name + ".p") : node.outputs[0];
    writer.copy({node.name, "MatMul", {node.input(0), weight}, {product}});
    if (is_added) writer.barrier(product, node.outputs[0]);
  }
  writer.finish();
  return other;
}

}  // namespace onnxtune::formats
