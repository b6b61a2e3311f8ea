#include "quant/operators.h"

#include <unordered_map>

namespace onnxtune::quant {
namespace {

/// Forms of an operator that its integer kernel does not cover.
bool is_exception(const graph::Node& node) {
  if (node.outputs.size() != 1 || node.inputs.empty()) return true;
  if (node.is("Resize")) return node.attribute<std::string>("mode", "nearest") != "nearest";
  return node.is("AveragePool") && (node.attributes.contains("dilations") ||
                                    (node.attribute<int64_t>("ceil_mode", 0) != 0 &&
                                     node.attribute<int64_t>("count_include_pad", 0) != 0));
}

}  // namespace

OperatorTraits traits_of(const graph::Node& node) {
  static const std::unordered_map<std::string_view, OperatorTraits> table{
      {"Conv", {Role::kLayer, IntegerKernel::kIntegerResult, true}},
      {"ConvTranspose", {Role::kLayer, IntegerKernel::kNone, true}},
      {"Gemm", {Role::kLayer, IntegerKernel::kEitherResult, true}},
      {"MatMul", {Role::kLayer, IntegerKernel::kEitherResult, false}},

      {"MaxPool", {Role::kMove}},
      {"Identity", {Role::kMove}},
      {"Reshape", {Role::kMove}},
      {"Flatten", {Role::kMove}},
      {"Transpose", {Role::kMove}},
      {"Squeeze", {Role::kMove}},
      {"Unsqueeze", {Role::kMove}},
      {"Slice", {Role::kMove}},
      {"Resize", {Role::kMove}},
      {"Concat", {Role::kJoin}},

      {"Add", {Role::kArithmetic}},
      {"Mul", {Role::kArithmetic}},
      {"AveragePool", {Role::kArithmetic}},
      {"GlobalAveragePool", {Role::kArithmetic}},
      {"LeakyRelu", {Role::kArithmetic}},
      {"Sigmoid", {Role::kArithmetic}},

      {"Relu", {Role::kClamp}},
      {"Clip", {Role::kClamp}},
  };
  const auto found = table.find(node.op);
  if (!node.domain.empty() || found == table.end() || is_exception(node)) return {};
  return found->second;
}

std::span<const std::string> activation_inputs(const graph::Node& node) {
  const Role role = traits_of(node).role;
  const std::span<const std::string> inputs = node.inputs;
  return role == Role::kJoin || role == Role::kArithmetic ? inputs : inputs.first(1);
}

bool is_operand(const graph::Node& node, size_t slot) {
  if (traits_of(node).role == Role::kLayer) return slot < 2;
  return node.named({"Add", "Sub", "Mul", "Div", "Sum", "Mean", "Concat", "PRelu", "Where", "Max",
                     "Min", "Einsum", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) ||
         (slot == 0 && node.is("Gather")) || (slot == 1 && is_norm(node));
}

bool takes_narrow(const graph::Node& node, size_t slot) {
  return slot == 1 &&
         (traits_of(node).role == Role::kLayer || is_norm(node) || node.named({"Einsum", "PRelu"}));
}

bool is_norm(const graph::Node& node) {
  return node.is("LayerNormalization") || node.is("InstanceNormalization");
}

bool only_selects(const graph::Node& node) {
  return traits_of(node).role == Role::kMove ||
         node.named({"Gather", "GatherElements", "Expand", "Tile", "Split", "DepthToSpace",
                     "SpaceToDepth", "TopK"});
}

}  // namespace onnxtune::quant
