#pragma once

#include "quant/network.h"
#include "target/partition.h"

// Which nodes a target gets, once it is known which layers are quantized.

namespace onnxtune {

/// The most that any plan puts on the device. Node indices are those of the network.
struct Device {
  Device(ShapedModel shaped, std::shared_ptr<const Target> rules)
      : model(std::move(shaped)), target(std::move(rules)), partitioner(model, *target) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() = default;

  ShapedModel model;
  std::shared_ptr<const Target> target;
  Partitioner partitioner;
};

/// analyse(), with the layers that the target cannot run left in float. No layer can take a format
/// that would add a node which the target rules out.
Network analyse_for(ShapedModel model, std::set<std::string> kept, Target target);

/// Why a layer does not take a format that it could take, by layer.
using Excuses = std::map<size_t, std::string>;

/// The network must have a device. No segment is without weights.
Partition place(const Network& network, const Plan& plan, const Excuses& excuses = {});

/// The plan, less the int8 layers that its float layers keep off the device, as within a block.
Plan settled(const Network& network, Plan plan);

/// Whether a node is on the device, which does not take it in half precision.
bool refuses_half(const Network& network, size_t node);

/// The float32 activations among `values`.
std::vector<std::string> float_activations(const Device& device,
                                           std::span<const std::string> values);

}  // namespace onnxtune
