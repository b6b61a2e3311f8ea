#include "diff/operator_groups.h"

#include <array>

namespace onnxtune {
namespace {

template <typename... Names>
constexpr auto operator_list(Names... names) {
  return std::array{std::string_view(names)...};
}

constexpr auto kActivations =
    operator_list("Relu", "Sigmoid", "Tanh", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign",
                  "HardSigmoid", "HardSwish", "Gelu", "Mish", "Erf", "Clip", "PRelu");
constexpr auto kSoftmaxes = operator_list("Softmax", "LogSoftmax", "Hardmax");
constexpr auto kBinary = operator_list("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min");
constexpr auto kUnary = operator_list("Exp", "Sqrt", "Neg", "Abs", "Log", "Reciprocal");
constexpr auto kComparisons =
    operator_list("Equal", "Greater", "Less", "GreaterOrEqual", "LessOrEqual");
constexpr auto kLogic = operator_list("And", "Or", "Xor");
constexpr auto kExtremes = operator_list("ArgMax", "ArgMin");
constexpr auto kPools = operator_list("MaxPool", "AveragePool", "LpPool");
constexpr auto kGlobalPools = operator_list("GlobalAveragePool", "GlobalMaxPool");
constexpr auto kReductions = operator_list("ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum");

constexpr std::array<OperatorGroup, 10> kGroups{{{Mutation::kActivation, kActivations},
                                                 {Mutation::kActivation, kSoftmaxes},
                                                 {Mutation::kArithmetic, kBinary},
                                                 {Mutation::kArithmetic, kUnary},
                                                 {Mutation::kComparison, kComparisons},
                                                 {Mutation::kComparison, kLogic},
                                                 {Mutation::kComparison, kExtremes},
                                                 {Mutation::kPooling, kPools},
                                                 {Mutation::kPooling, kGlobalPools},
                                                 {Mutation::kPooling, kReductions}}};

}  // namespace

std::string_view base_operator(const Node& node) {
  std::string_view op = node.op;
  for (const std::string_view prefix : {"QLinear", "Fused", "DynamicQuantize"}) {
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  }
  for (const std::string_view suffix : {"ToFloat", "Integer", "NBits"}) {
    if (op.ends_with(suffix)) op.remove_suffix(suffix.size());
  }
  return op == "Gemm" || op == "QGemm" ? "MatMul" : op;
}

bool is_weighted(const Node& node) {
  return std::ranges::contains(
      operator_list("Conv", "ConvTranspose", "MatMul", "LSTM", "GRU", "RNN"), base_operator(node));
}

const OperatorGroup* group_of(std::string_view op) {
  const auto* found = std::ranges::find_if(kGroups, [&](const OperatorGroup& group) {
    return std::ranges::contains(group.operators, op);
  });
  return found == kGroups.end() ? nullptr : found;
}

bool is_transparent(const Node& node) {
  if (node.inputs.empty() || node.outputs.empty()) return false;
  return node.named({"Identity", "Dropout", "QuantizeLinear", "DequantizeLinear"}) ||
         (node.is("Sum") && node.inputs.size() == 1);
}

}  // namespace onnxtune
