// The "Focus" stem of YOLOv5 and YOLOX moves each 2 x 2 block of pixels into channels before its
// first Conv. Those strided copies take as long as the Conv.

#include "graph/rewrite/lattices.h"
#include "graph/rewrite/passes.h"

namespace onnxtune::graph {
namespace {

bool is_plain_conv(const Node& node, const Graph& graph, const Wiring& wiring) {
  const Tensor* weight = graph.constant(node.input(1));
  const std::vector<int64_t> undilated{1, 1};
  return node.is("Conv") && weight && weight->type() == DataType::kFloat && weight->rank() == 4 &&
         wiring.only_reader(node.input(1)) && node.attribute<int64_t>("group", 1) == 1 &&
         node.attribute("dilations", undilated) == undilated &&
         node.attribute<std::string>("auto_pad", "NOTSET") == "NOTSET";
}

}  // namespace

void fold_space_to_depth(Graph& top) {
  edit_each_graph(top, [](Graph& graph, const std::string&) {
    const Wiring wiring(graph);
    for (Node& conv : graph.nodes) {
      const std::optional<size_t> producer = wiring.producer(conv.input(0));
      if (!producer || !is_plain_conv(conv, graph, wiring)) continue;
      const std::vector<Lattice> parts = parts_of(graph, wiring, graph.nodes[*producer]);
      Tensor& weight = graph.constants.at(conv.input(1));
      if (parts.empty() || weight.dim(1) % parts.size() != 0) continue;
      weight = interleaved(weight, parts);
      conv.inputs[0] = parts[0].source;
      conv.attributes["kernel_shape"] = Shape{weight.shape()[2], weight.shape()[3]};
      for (const auto& [name, absent] : {std::pair("strides", Shape{1, 1}), {"pads", Shape(4)}}) {
        Shape values = conv.attribute(name, absent);
        for (size_t i = 0; i < values.size(); ++i) values[i] *= parts[0].step.at(i % 2);
        conv.attributes[name] = values;
      }
    }
  });
}

}  // namespace onnxtune::graph
