#pragma once

#include "quant/network.h"
#include "target/partition.h"

// Which nodes a target gets, once it is known which layers are quantized.

namespace onnxtune::quant {

/// The nodes that the device could run at best. Node indices are those of the network.
struct Device {
  Device(target::ShapedModel shaped, std::shared_ptr<const target::Target> rules)
      : model(std::move(shaped)), target(std::move(rules)), partitioner(model, *target) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  target::ShapedModel model;
  std::shared_ptr<const target::Target> target;
  target::Partitioner partitioner;
};

/// Keeps a node off a device that has only integers.
void exclude_for_format(target::Partitioner& partitioner, size_t node, const std::string& cause);

/// The first node that reads the layer's weight on the host.
std::optional<size_t> reader_on_host(const Layer& layer, const Device& device,
                                     const target::Partitioner& partitioner);

/// Whether the target cannot run the layer in any plan.
inline bool is_on_host(const Layer& layer, const Network& network) {
  return network.device && reader_on_host(layer, *network.device, network.device->partitioner);
}

/// Partitions, after excluding segments without weights and nodes whose weight the host reads too.
target::Partition partition_without_islands(const Network& network, const Device& device,
                                            target::Partitioner& partitioner);

/// Why a layer does not take a format that it could take, by layer.
using FallbackReasons = std::map<size_t, std::string>;

/// The network must have a device. No segment is without weights.
target::Partition place(const Network& network, const Plan& plan,
                        const FallbackReasons& reasons = {});

/// Where the nodes run: the same, unless the device also runs those that stay in float.
target::Partition placement_of(const Network& network, const Plan& plan);

/// Moves to float each integer layer that a float layer keeps off the device, as when the two share
/// a block.
Plan as_placed(const Network& network, Plan plan);

/// Whether a node is on the device, which does not take it in half precision.
bool refuses_half(const Network& network, size_t node);

/// The float32 activations among `values`.
std::vector<std::string> float_activations(const Device& device,
                                           std::span<const std::string> values);

}  // namespace onnxtune::quant
