#pragma once

#include "graph/rewrite/rewriter.h"

// Other ways to write the same computation, for devices that lack an operator.

namespace onnxtune::graph {

struct Equivalent {
  enum class Use : std::uint8_t {
    kOnMisfits,       ///< Tried on the nodes that do not fit.
    kOnAny,           ///< Tried on all, since it also replaces the nodes before.
    kOnIntegers,      ///< The same; and a device without floats gains even if all fitted before.
    kOnWideIntegers,  ///< Only for such a device, and only if it has 16 bits.
  };

  std::string name;
  Rewriter::Rule rule;
  Use use = Use::kOnMisfits;
  int64_t opset = 0;                        ///< The first that has the operators it writes.
  std::vector<std::string> host_operators;  ///< It is of use even if the device lacks these.
  std::vector<Rewriter::Rule> tidying;
};

/// In the order in which to try them.
std::vector<Equivalent> equivalents();

/// Writes nodes in a row, in place of one. They are named after it, and the last gives its result.
class Replacement {
 public:
  Replacement(const Node& node, Rewriter& graph, std::string input)
      : node_(&node), graph_(&graph), input_(std::move(input)) {}

  /// Adds a node that reads the last one's result, and then `more`.
  Replacement& then(const std::string& op, Attributes attributes = {},
                    const std::vector<std::string>& more = {});
  /// The same, with the very name of the old node.
  Replacement& in_its_name(const std::string& op, Attributes attributes = {},
                           const std::vector<std::string>& more = {});
  /// Returns true, for a rule to return.
  bool write();

 private:
  const Node* node_;
  Rewriter* graph_;
  std::string input_;
  std::vector<Node> nodes_;
};

/// Empty unless the rank is known. A size that is not is -1.
Shape known_sizes(const Rewriter& graph, const std::string& value);
/// Null unless it is a constant of float32.
const Tensor* float_constant(const Rewriter& graph, const std::string& value);

// The rules in conv_equivalents.cpp.
bool slices_as_space_to_depth(const Node& node, Rewriter& graph);
bool slices_as_conv(const Node& node, Rewriter& graph);
bool unfold_strides(const Node& node, Rewriter& graph);
bool pad_kernel(const Node& node, Rewriter& graph, int64_t size);
bool gemm_as_conv(const Node& node, Rewriter& graph);
bool activate_before_flatten(const Node& node, Rewriter& graph);
bool skip_flatten(const Node& node, Rewriter& graph);

}  // namespace onnxtune::graph
