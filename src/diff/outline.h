#pragma once

#include "graph/flow.h"
#include "graph/wiring.h"

namespace onnxtune::diffing {

/// An activation, and the copies and rounded forms of it. Watching a model at its steps leaves
/// each DequantizeLinear, operator, QuantizeLinear group whole, so that engines still fuse it.
struct Step {
  size_t node = 0;
  std::string entry;  ///< Where another value can be put in: before it is rounded.
  std::string value;  ///< What the readers get: after it is rounded.
  std::vector<size_t> sources;
  std::vector<size_t> readers;
};

/// A sorted model as a list of steps. Their order depends on neither names nor the file's order:
/// each follows what it reads, going back from `roots`.
struct Outline {
  Outline(graph::Model sorted, const std::vector<std::string>& roots);

  const graph::Node& node_of(size_t step) const { return model.graph.nodes[steps[step].node]; }
  /// The step that `value` is a form of.
  std::optional<size_t> step_of(const std::string& value) const;
  /// Whether the node computes an activation, and does not just copy or round one.
  bool is_operation(const graph::Node& node) const;

  graph::Model model;
  graph::Wiring wiring;
  graph::Flow flow;
  std::vector<Step> steps;
  std::unordered_map<std::string, size_t> origins;  ///< The step of each operation's output.
  std::unordered_map<std::string, size_t> entries;
};

/// What computes a step from the steps that are cut off before it.
struct Segment {
  std::vector<size_t> nodes;       ///< Each after those that it reads, weights' nodes included.
  std::vector<size_t> operations;  ///< Without those that only copy or round.
  std::vector<size_t> sources;     ///< The cut steps that it reads, in the order of reading.
};

Segment segment_of(const Outline& outline, size_t step, const std::vector<bool>& cut);

}  // namespace onnxtune::diffing
