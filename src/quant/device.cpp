#include "quant/device.h"

#include "quant/added_nodes.h"
#include "quant/delicate.h"

namespace onnxtune {
namespace {

void exclude_for_format(Partitioner& partitioner, size_t node, const std::string& cause) {
  partitioner.exclude({&node, 1}, {Stage::kFormat, cause + "; the target takes only int8"});
}

/// Why a node that is no layer cannot compute in int8; empty if it can.
std::string int8_obstacle(const Node& node, const Device& device) {
  if (node.is("Identity")) return "it only copies a value to an output";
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

void exclude_float_nodes(const Network& network, Device& device) {
  const std::vector<bool> exact = index_nodes(network);
  const std::vector<bool> masked = mask_nodes(network);
  const std::vector<bool> delicate = steep_nodes(network);
  for (const Layer& layer : network.layers) {
    if (layer.can_take(Format::kInt8)) continue;
    for (const size_t node : layer.readers)
      exclude_for_format(device.partitioner, node, layer.obstacles[Format::kInt8]);
  }
  for (size_t i = 0; i < network.model.graph.nodes.size(); ++i) {
    const Node& node = network.model.graph.nodes[i];
    if (!device.partitioner.fits(i)) continue;
    std::string cause = int8_obstacle(node, device);
    if (delicate[i]) cause = "small values matter there";
    if (masked[i]) cause = "it holds a mask's huge values";
    if (exact[i]) cause = "it computes indices";
    if (network.kept.contains(node.name)) cause = "it is to be kept in float";
    if (!cause.empty()) exclude_for_format(device.partitioner, i, cause);
  }
}

/// The first node that reads the layer's weight on the host.
std::optional<size_t> reader_on_host(const Layer& layer, const Device& device,
                                     const Partitioner& partitioner) {
  const auto found = std::ranges::find_if(layer.readers, [&](size_t node) {
    return device.model.computes(node) && !partitioner.fits(node);
  });
  return found == layer.readers.end() ? std::nullopt : std::optional(*found);
}

/// Leaves out what is not worth the way to the device, or shares its weight with the host.
Partition without_islands(const Network& network, const Device& device, Partitioner& partitioner) {
  const std::vector<Node>& nodes = network.model.graph.nodes;
  std::vector<bool> has_weight(nodes.size());
  for (const Layer& layer : network.layers) {
    for (const size_t node : layer.readers) has_weight[node] = true;
  }
  while (true) {
    Partition placed = partitioner.partition();
    bool changed = false;
    for (const Layer& layer : network.layers) {
      const auto on_host = reader_on_host(layer, device, partitioner);
      if (!on_host || !device.target->is_integer_only()) continue;
      for (const size_t node : layer.readers) {
        if (!partitioner.fits(node)) continue;
        exclude_for_format(partitioner, node,
                           text("it shares its weight with '{}', in float", nodes[*on_host].name));
        changed = true;
      }
    }
    if (changed) continue;
    for (const DeviceSegment& segment : placed.segments) {
      if (std::ranges::any_of(segment.nodes, [&](size_t node) { return has_weight[node]; }))
        continue;
      partitioner.exclude(segment.nodes,
                          {Stage::kIsland, "it fits, but its segment would have no weights"});
      changed = true;
    }
    if (!changed) return placed;
  }
}

}  // namespace

Network analyse_for(ShapedModel model, std::set<std::string> kept, Target target) {
  Network network = analyse(model.model(), std::move(kept), std::move(target));
  const auto device = std::make_shared<Device>(std::move(model), network.target);
  device->partitioner.partition();  // The target's own reasons come first.
  for (const auto& [layer, format, reason] :
       refused_formats(network, device->model, device->partitioner))
    network.layers[layer].forbid(format, reason);
  if (network.target->is_integer_only()) exclude_float_nodes(network, *device);
  const Partition widest = without_islands(network, *device, device->partitioner);
  for (Layer& layer : network.layers) {
    const auto node = reader_on_host(layer, *device, device->partitioner);
    if (!node) continue;
    layer.on_host = true;
    layer.obstacles = {};
    layer.keep_in_float(widest.placements[*node].reason);
  }
  network.device = device;
  for (Layer& layer : network.layers) {
    if (std::ranges::any_of(layer.readers, std::bind_front(refuses_half, std::cref(network))))
      layer.forbid(Format::kFp16, text("the target has no {} on float16", layer.op));
  }
  return network;
}

bool refuses_half(const Network& network, size_t node) {
  return network.device && network.device->partitioner.fits(node) &&
         !network.device->partitioner.fits_in(node, DataType::kHalf);
}

Partition place(const Network& network, const Plan& plan, const Excuses& excuses) {
  Partitioner partitioner = network.device->partitioner;
  const auto exclude_layer = [&](size_t layer, const std::string& cause) {
    if (!network.fills_segments() || plan[layer] == Format::kInt8) return;
    for (const size_t node : network.layers[layer].readers)
      exclude_for_format(partitioner, node, cause);
  };
  // These come first, so that they are named as the cause of those that they take with them.
  for (const auto& [layer, cause] : excuses) exclude_layer(layer, cause);
  if (!excuses.empty()) partitioner.partition();
  for (size_t i = 0; i < plan.size(); ++i) exclude_layer(i, "the plan keeps it in float");
  return without_islands(network, *network.device, partitioner);
}

Plan settled(const Network& network, Plan plan) {
  if (!network.fills_segments()) return plan;
  const Partition placed = place(network, plan);
  for (size_t i = 0; i < plan.size(); ++i) {
    if (!placed.placements[network.layers[i].position].segment) plan[i] = Format::kFp32;
  }
  return plan;
}

std::vector<std::string> float_activations(const Device& device,
                                           std::span<const std::string> values) {
  std::vector<std::string> floats;
  for (const std::string& value : values) {
    if (device.model.flow().is_activation(value) &&
        device.model.info(value).type == DataType::kFloat)
      floats.push_back(value);
  }
  return floats;
}

}  // namespace onnxtune
