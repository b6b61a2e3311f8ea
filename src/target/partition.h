#pragma once

#include "target/rules.h"

namespace onnxtune {

/// A node that the target does not take, and those that it keeps off the device with it.
struct Incompatibility {
  size_t node = 0;
  Objection objection;
  std::vector<size_t> nodes;  ///< In order, with itself.
};

/// Where one node of the main graph runs.
struct Placement {
  std::optional<size_t> segment;
  std::optional<size_t> incompatibility;  ///< Neither is set for a node that does not compute.
  std::string reason;
};

/// Connected nodes that the device runs in one go. None needs a later segment's results.
struct DeviceSegment {
  std::vector<size_t> nodes;
  std::vector<std::string> inputs;  ///< Activations, as are the outputs.
  std::vector<std::string> outputs;
};

struct Partition {
  std::vector<Placement> placements;
  std::vector<DeviceSegment> segments;
  std::vector<Incompatibility> incompatibilities;
};

/// Puts on the device every node that nothing in the target keeps off it.
Partition partition(const ShapedModel& model, const Target& target);

}  // namespace onnxtune
