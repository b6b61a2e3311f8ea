#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace onnxtune::quant {

enum class Role : std::uint8_t {
  kLayer,       ///< Its second input is a weight; weight_layout() gives the channel axis.
  kMove,        ///< Only moves or selects values of its first input, so int8 keeps its scale.
  kJoin,        ///< Only moves the values of all its inputs.
  kArithmetic,  ///< Has an integer kernel, with a new scale for the result.
  kClamp,       ///< An activation that a quantized range can stand in for.
  kOther,
};

/// What a layer's integer kernel gives, if it has one.
enum class IntegerKernel : std::uint8_t { kNone, kIntegerResult, kEitherResult };

struct OperatorTraits {
  Role role = Role::kOther;
  IntegerKernel kernel = IntegerKernel::kNone;
  bool takes_bias = false;  ///< As the third input.
};

/// The one table of what the quantizer knows about operators.
OperatorTraits traits_of(const graph::Node& node);

/// The inputs that an int8 form of the node reads as int8 activations.
std::span<const std::string> activation_inputs(const graph::Node& node);

/// Whether a constant at that input is computed with, as an activation would be. Others, such as
/// Clip's bounds, are settings.
bool is_operand(const graph::Node& node, size_t slot);

/// Whether that input has 8 bits in a node of 16 too, as a weight has.
bool takes_narrow(const graph::Node& node, size_t slot);

/// Whether the node has a gain and an offset, which a device stores as a weight and a bias.
bool is_norm(const graph::Node& node);

/// Whether the first result holds only values of the first input, and so shares its scale.
bool only_selects(const graph::Node& node);

}  // namespace onnxtune::quant
