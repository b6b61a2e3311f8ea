#pragma once

#include "target/shaped_model.h"
#include "target/target.h"

namespace onnxtune::target {

/// The test that a node failed, in the order in which they are made.
enum class Stage : std::uint8_t {
  kOpset,
  kOperator,
  kAttribute,
  kType,
  kShape,
  kLimit,
  kPattern,
  kFormat,  ///< It stays in float, and the device has only integers.
  kIsland,  ///< Its segment has no weights.
  kProbe,   ///< An engine failed on it.
};

std::string_view to_string(Stage stage);

struct Objection {
  Stage stage = Stage::kOperator;
  std::string reason;
  std::string inner;  ///< The path from the node to the one in its body that is at fault.
};

/// "Conv", or "com.microsoft.Gelu".
std::string qualified_op(const graph::Node& node);

/// A node judged alone, whatever its neighbours are.
struct Admission {
  std::vector<const OperatorRule*> rules;  ///< Those that take it.
  Objection objection;                     ///< If none does: that of the rule which came nearest.
};

Admission admit(const graph::Node& node, const ShapedModel& model, const Target& target);

/// Why the target does not take a node that the quantizer adds, in words that start with its
/// operator; nothing if it does.
///
/// A format in the target's list stands for its conversions (QuantizeLinear, DequantizeLinear and
/// Cast), and for the nodes that decode its weights ahead of time. So those need no rule, but must
/// keep to one that is there. Of the decoders, only the types are checked.
std::optional<Objection> objection_to_added(const graph::Node& node, const ShapedModel& model,
                                            const Target& target);

}  // namespace onnxtune::target
