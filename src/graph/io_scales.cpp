#include "graph/io_scales.h"

#include <cmath>

#include "graph/libonnx.h"

namespace onnxtune {
namespace {

std::optional<Quantization> scale_in_metadata(const std::string& name, const Model& model) {
  const auto scale = parse_number<double>(metadata(model, name + ".scale"));
  const auto zero_point = parse_number<int32_t>(metadata(model, name + ".zero_point"));
  if (!scale || !zero_point) return std::nullopt;
  return Quantization{*scale, *zero_point};
}

/// Nothing unless the whole tensor has one scale, and that is a constant.
std::optional<Quantization> scale_of_node(const Node& node, const Graph& graph) {
  const Tensor* scale = graph.constant(node.input(1));
  const Tensor* zero_point = graph.constant(node.input(2));
  if (!scale || scale->size() != 1) return std::nullopt;
  if (!node.input(2).empty() && (!zero_point || zero_point->size() != 1)) return std::nullopt;
  return Quantization{static_cast<double>(numbers_of(*scale)[0]),
                      zero_point ? static_cast<int64_t>(numbers_of(*zero_point)[0]) : 0};
}

std::optional<Quantization> scale_in_graph(const std::string& name, const Graph& graph) {
  std::vector<std::optional<Quantization>> of_readers;
  for (const Node& node : graph.nodes) {
    if (std::ranges::contains(node.outputs, name))
      return node.named({"QuantizeLinear"}) ? scale_of_node(node, graph) : std::nullopt;
    if (!std::ranges::contains(node.inputs, name) || node.named({"Shape", "Size"})) continue;
    of_readers.push_back(node.named({"DequantizeLinear"}) && node.input(0) == name
                             ? scale_of_node(node, graph)
                             : std::nullopt);
  }
  if (of_readers.empty() || std::ranges::count(of_readers, of_readers[0]) != std::ssize(of_readers))
    return std::nullopt;
  return of_readers[0];
}

}  // namespace

std::optional<Quantization> quantization_of(const ValueInfo& value, const Model& model) {
  const size_t width = element_size(value.type);
  if (width == 0 || width > 2 || is_floating(value.type) || value.type == DataType::kBool)
    return std::nullopt;
  std::optional<Quantization> found = scale_in_metadata(value.name, model);
  if (!found) found = scale_in_graph(value.name, model.graph);
  return found && found->scale > 0 && std::isfinite(found->scale) ? found : std::nullopt;
}

}  // namespace onnxtune
