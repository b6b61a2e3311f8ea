#include "api/results/model.h"

namespace onnxtune::api {

InspectResult inspect_result(const graph::ModelFile& file, const formats::Analysis& analysis) {
  const auto& [network, space] = analysis;
  InspectResult result{.model = to_result(file),
                       .ir_version = file.model.ir_version,
                       .inputs = to_result(network.model.graph.inputs),
                       .outputs = to_result(network.model.graph.outputs)};
  for (const auto& [domain, opset] : file.model.opsets)
    result.opsets.set(domain.empty() ? "ai.onnx" : domain, opset);
  std::map<std::string, size_t> operators;
  size_t& bytes = result.weight_bytes;
  for_each_graph(file.model.graph, [&](const graph::Graph& graph, const std::string&) {
    for (const auto& [name, tensor] : graph.constants) bytes += tensor.bytes().size();
    for (const auto& [name, opaque] : graph.opaque_constants) bytes += opaque.encoded.size();
    for (const graph::Node& node : graph.nodes) {
      ++operators[node.domain.empty() ? node.op : node.domain + "." + node.op];
      if (node.is("Constant")) bytes += node.attribute("value", Tensor()).bytes().size();
    }
  });
  result.operators.assign_range(operators);
  for (size_t i = 0; i < space.size(); ++i)
    result.layers.push_back(layer_result(network, space, i));
  return result;
}

}  // namespace onnxtune::api
