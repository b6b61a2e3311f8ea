#include "diff/operator_groups.h"

#include <array>

#include "target/barriers.h"

namespace onnxtune::diffing {
namespace {

const std::vector<OperatorGroup>& operator_groups() {
  using enum Mutation;
  static const std::vector<OperatorGroup> groups{
      {kActivation,
       {"Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign",
        "HardSigmoid", "HardSwish", "Gelu", "Mish", "Erf", "Clip", "PRelu"}},
      {kActivation, {"Softmax", "LogSoftmax", "Hardmax"}},
      {kArithmetic, {"Add", "Sub", "Mul", "Div", "Pow", "Max", "Min"}},
      {kArithmetic, {"Exp", "Sqrt", "Neg", "Abs", "Log", "Reciprocal"}},
      {kComparison, {"Equal", "Greater", "Less", "GreaterOrEqual", "LessOrEqual"}},
      {kComparison, {"And", "Or", "Xor"}},
      {kComparison, {"ArgMax", "ArgMin"}},
      {kPooling, {"MaxPool", "AveragePool", "LpPool"}},
      {kPooling, {"GlobalAveragePool", "GlobalMaxPool"}},
      {kPooling, {"ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum"}}};
  return groups;
}

}  // namespace

std::string_view base_operator(const graph::Node& node) {
  std::string_view op = node.op;
  for (const std::string_view prefix : {"QLinear", "Fused", "DynamicQuantize"}) {
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  }
  for (const std::string_view suffix : {"ToFloat", "Integer", "NBits"}) {
    if (op.ends_with(suffix)) op.remove_suffix(suffix.size());
  }
  return op == "Gemm" || op == "QGemm" ? "MatMul" : op;
}

bool is_weighted(const graph::Node& node) {
  constexpr std::array kWeighted{"Conv", "ConvTranspose", "MatMul", "LSTM", "GRU", "RNN"};
  return std::ranges::contains(kWeighted, base_operator(node));
}

const OperatorGroup* group_of(std::string_view op) {
  for (const OperatorGroup& group : operator_groups()) {
    if (std::ranges::contains(group.operators, op)) return &group;
  }
  return nullptr;
}

bool is_transparent(const graph::Node& node) {
  if (node.inputs.empty() || node.outputs.empty()) return false;
  return node.named({"Identity", "Dropout", "QuantizeLinear", "DequantizeLinear"}) ||
         target::is_barrier(node);
}

}  // namespace onnxtune::diffing
