#pragma once

#include "base/random.h"
#include "graph/flow.h"
#include "graph/wiring.h"
#include "onnxtune/options.h"

namespace onnxtune::diffing {

/// What takes the place of one node. The node itself keeps its name.
struct Patch {
  std::vector<graph::Node> nodes;
  std::map<std::string, Tensor> constants;
  std::string description;
};

/// A node, and what is known around it.
struct Site {
  const graph::Node& node;
  const graph::Flow& flow;
  /// Null if the value is no constant.
  std::function<const Tensor*(const std::string&)> constant;
  /// With only a name if its type could not be inferred.
  std::function<ValueInfo(const std::string&)> info;
};

/// The first input that is an activation; empty if there is none.
std::string activation_input(const Site& site);

/// Nothing if the node cannot have that kind of fault. The result may still be no valid model.
std::optional<Patch> make_patch(Mutation kind, const Site& site, graph::Namer& namer,
                                Random& random);

}  // namespace onnxtune::diffing
