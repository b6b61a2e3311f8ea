#pragma once

#include "diff/links.h"

namespace onnxtune::diffing {

/// How the two models define one link, from their files alone.
struct Definition {
  bool identical = false;
  bool rounds = false;  ///< Either side stores or computes something in less than float32.
  bool halves = false;  ///< Likewise, in 16-bit floats.
  double scale = 0;     ///< Of a quantized result: the step between its values.
  std::optional<tasks::Difference> weights;

  /// The scoped path and the operator of the first model's node that is blamed for a fault here.
  std::string path;
  std::string op;
  std::string change;  ///< What the second model has in its place; empty if the same.
  /// If the second model inserts nodes after that one: the node that reads their result.
  std::string before;
};

Definition compare_definitions(const LinkedModels& models, size_t link_index);

/// The node that gives a link its name: the first with weights, or else the last.
const graph::Node& principal_of(const WatchedModel& model, const Segment& segment);

}  // namespace onnxtune::diffing
