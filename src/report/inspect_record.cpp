#include "base/value_json.h"
#include "report/fields.h"
#include "report/records.h"

namespace onnxtune {

Json inspect_json(const ModelFile& file, const Analysis& analysis, const Context& context) {
  const auto& [network, space] = analysis;
  std::map<std::string, size_t> operators;
  size_t weight_bytes = 0;
  for_each_graph(file.model.graph, [&](const Graph& graph, const std::string&) {
    for (const auto& [name, tensor] : graph.constants) weight_bytes += tensor.bytes().size();
    for (const auto& [name, opaque] : graph.opaque_constants) weight_bytes += opaque.encoded.size();
    for (const Node& node : graph.nodes) {
      ++operators[node.domain.empty() ? node.op : node.domain + "." + node.op];
      if (node.is("Constant")) weight_bytes += node.attribute("value", Tensor()).bytes().size();
    }
  });
  Json opsets = Json::object();
  for (const auto& [domain, version] : file.model.opsets) {
    opsets[domain.empty() ? "ai.onnx" : domain] = version;
  }

  Json json = new_record("onnxtune-inspect", 1);
  json["model"] = model_json(file);
  json["ir_version"] = file.model.ir_version;
  json["opsets"] = opsets;
  json["inputs"] = values_json(network.model.graph.inputs);
  json["outputs"] = values_json(network.model.graph.outputs);
  json["operators"] = operators;
  json["weight_bytes"] = weight_bytes;
  json["warnings"] = context.warnings.all();
  json["layers"] = Json::array();
  for (size_t i = 0; i < space.size(); ++i) json["layers"].push_back(layer_json(network, space, i));
  return json;
}

}  // namespace onnxtune
