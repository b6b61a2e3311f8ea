#include "formats/analyse.h"

#include <algorithm>

#include "formats/added_nodes.h"
#include "quant/sensitive_nodes.h"

namespace onnxtune::formats {
namespace {

/// Why a node that is no layer cannot compute in int8; empty if it can.
std::string integer_node_obstacle(const graph::Node& node, const quant::Device& device) {
  if (node.is("Identity")) return "it only copies a value to an output";
  if (node.is("CumSum")) return "rounding errors add up there";
  if (!node.bodies.empty()) return "the ranges inside its body cannot be measured";
  std::vector<std::string> values = device.model.activations(node);
  values.append_range(node.outputs);
  for (const std::string& value : values) {
    const DataType type = device.model.info(value).type;
    if (!value.empty() && type == DataType::kUndefined)
      return text("the type of '{}' is not known", value);
    if (is_floating(type) && type != DataType::kFloat)
      return text("'{}' is {}", value, to_string(type));
  }
  return {};
}

void exclude_float_nodes(const quant::Network& network, const SearchSpace& space,
                         quant::Device& device) {
  const std::vector<bool> exact = index_nodes(network);
  const std::vector<bool> masked = mask_nodes(network);
  const std::vector<bool> sensitive = steep_nodes(network);
  const Format first = network.target->formats.front();
  for (size_t i = 0; i < space.size(); ++i) {
    if (!space.choices(i).empty()) continue;
    for (const size_t node : network.layers[i].readers)
      quant::exclude_for_format(device.partitioner, node, space.obstacle(i, first));
  }
  for (size_t i = 0; i < network.model.graph.nodes.size(); ++i) {
    const graph::Node& node = network.model.graph.nodes[i];
    if (!device.partitioner.fits(i)) continue;
    std::string cause = integer_node_obstacle(node, device);
    if (sensitive[i]) cause = "small values matter there";
    if (masked[i]) cause = "it holds a mask's huge values";
    if (exact[i]) cause = "it computes indices";
    if (network.kept.contains(node.name)) cause = "it is to be kept in float";
    if (!cause.empty()) quant::exclude_for_format(device.partitioner, i, cause);
  }
}

}  // namespace

Analysis analyse(graph::Model model, std::set<std::string> kept, target::Target target) {
  quant::Network network = quant::find_layers(std::move(model), std::move(kept),
                                              std::make_shared<target::Target>(std::move(target)));
  SearchSpace space(network);
  return {std::move(network), std::move(space)};
}

Analysis analyse_for(target::ShapedModel model, std::set<std::string> kept, target::Target target) {
  Analysis found = analyse(model.model(), std::move(kept), std::move(target));
  auto& [network, space] = found;
  const auto device = std::make_shared<quant::Device>(std::move(model), network.target);
  device->partitioner.partition();  // The target's own reasons come first.
  for (const auto& [layer, format, reason] :
       refused_formats(found, device->model, device->partitioner))
    space.forbid(layer, format, reason);
  if (network.target->is_integer_only()) exclude_float_nodes(network, space, *device);
  const target::Partition widest = partition_without_islands(network, *device, device->partitioner);
  network.device = device;
  for (size_t i = 0; i < space.size(); ++i) {
    const quant::Layer& layer = network.layers[i];
    if (const auto node = reader_on_host(layer, *device, device->partitioner))
      space.keep_on_host(i, widest.placements[*node].reason);
    if (std::ranges::any_of(layer.readers,
                            std::bind_front(quant::refuses_half, std::cref(network))))
      space.forbid(i, Format::kFp16, text("the target has no {} on float16", layer.op));
  }
  return found;
}

}  // namespace onnxtune::formats
