#include "quant/device.h"

namespace onnxtune::quant {

void exclude_for_format(target::Partitioner& partitioner, size_t node, const std::string& cause) {
  partitioner.exclude({&node, 1},
                      {target::Stage::kFormat, cause + "; the target takes only integers"});
}

std::optional<size_t> reader_on_host(const Layer& layer, const Device& device,
                                     const target::Partitioner& partitioner) {
  const auto found = std::ranges::find_if(layer.readers, [&](size_t node) {
    return device.model.computes(node) && !partitioner.fits(node);
  });
  return found == layer.readers.end() ? std::nullopt : std::optional(*found);
}

target::Partition partition_without_islands(const Network& network, const Device& device,
                                            target::Partitioner& partitioner) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  std::vector<bool> has_weight(nodes.size());
  for (const Layer& layer : network.layers) {
    for (const size_t node : layer.readers) has_weight[node] = true;
  }
  while (true) {
    target::Partition placed = partitioner.partition();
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
    for (const target::DeviceSegment& segment : placed.segments) {
      if (std::ranges::any_of(segment.nodes, [&](size_t node) { return has_weight[node]; }))
        continue;
      partitioner.exclude(segment.nodes, {target::Stage::kIsland,
                                          "it fits, but its segment would have no weights"});
      changed = true;
    }
    if (!changed) return placed;
  }
}

bool refuses_half(const Network& network, size_t node) {
  return network.device && network.device->partitioner.fits(node) &&
         !network.device->partitioner.fits_in(node, DataType::kHalf);
}

target::Partition place(const Network& network, const Plan& plan, const FallbackReasons& reasons) {
  target::Partitioner partitioner = network.device->partitioner;
  const auto exclude_layer = [&](size_t layer, const std::string& cause) {
    if (!network.fills_segments() || is_static(plan[layer])) return;
    for (const size_t node : network.layers[layer].readers)
      exclude_for_format(partitioner, node, cause);
  };
  // These come first, so that they are named as the cause when other nodes must leave with them.
  for (const auto& [layer, cause] : reasons) exclude_layer(layer, cause);
  if (!reasons.empty()) partitioner.partition();
  for (size_t i = 0; i < plan.size(); ++i) exclude_layer(i, "the plan keeps it in float");
  return partition_without_islands(network, *network.device, partitioner);
}

target::Partition placement_of(const Network& network, const Plan& plan) {
  if (!network.target->runs_floats) return place(network, plan);
  return target::Partitioner(network.device->model, *network.target).partition();
}

Plan as_placed(const Network& network, Plan plan) {
  if (!network.fills_segments()) return plan;
  const target::Partition placed = place(network, plan);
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

}  // namespace onnxtune::quant
