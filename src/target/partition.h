#pragma once

#include <deque>

#include "target/rules.h"
#include "target/shaped_model.h"

namespace onnxtune::target {

/// The nodes of each branch-and-merge block, in order: those that lie on a cycle together when the
/// direction of activations is ignored. Two blocks that only share a tensor are apart. In O(edges).
std::vector<std::vector<size_t>> find_blocks(const ShapedModel& model);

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
  /// How often the work changes sides on the way to it, at most: odd on the device.
  size_t round = 0;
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

/// Puts on the device every node that nothing keeps off it. It refers to the model and the target.
/// A copy costs O(nodes), and does not check the rules again.
class Partitioner {
 public:
  Partitioner(const ShapedModel& model, const Target& target);

  bool fits(size_t node) const {
    return model_->computes(node) && !placements_[node].incompatibility;
  }
  /// Whether the node would still fit if its floats were of that type.
  bool fits_in(size_t node, DataType type) const {
    return std::ranges::any_of(rules_[node],
                               [&](const OperatorRule* rule) { return rule->takes(type); });
  }
  /// Keeps nodes off the device, for a reason that the target does not know. The last is named as
  /// the cause. Those that are off already keep their reasons.
  void exclude(std::span<const size_t> nodes, Objection objection);

  /// First excludes the nodes that cannot stay on the device without those excluded so far.
  Partition partition();

 private:
  using Links = std::vector<std::vector<size_t>>;

  const graph::Node& node_at(size_t node) const { return model_->nodes()[node]; }
  void link_nodes();
  void reject(size_t node, Objection objection) { exclude({&node, 1}, std::move(objection)); }
  void leave_out(size_t node, size_t cause, const std::string& reason);
  bool has_pattern(size_t node, const std::function<bool(size_t)>& is_usable) const;
  std::string pattern_text(size_t node) const;
  void spread();
  void number_rounds();
  void gather_segments(Partition& placed) const;

  const ShapedModel* model_;
  size_t count_;
  std::vector<std::vector<const OperatorRule*>> rules_;
  Links sources_;
  Links readers_;
  /// The sources, and the nodes of whose results a node needs only the shape; and the reverse.
  Links needs_;
  Links needed_by_;
  Links blocks_;  ///< Emptied as they are left out.
  Links blocks_of_;
  std::deque<size_t> rejected_;  ///< Those whose effect on others is still to be worked out.
  std::vector<Placement> placements_;
  std::vector<Incompatibility> incompatibilities_;
};

}  // namespace onnxtune::target
