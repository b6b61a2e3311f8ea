#include "graph/rewrite/norm_pattern.h"

namespace onnxtune::graph {
namespace {

/// The input of the mean over the last axis that gives `value`; or else empty.
std::string averaged(const std::string& value, const Rewriter& graph) {
  const Node* mean = graph.producer(value, "ReduceMean");
  if (!mean || mean->attribute<int64_t>("keepdims", 1) == 0) return {};
  const Shape axes = mean->attribute("axes", integers_of(graph.shapes(), mean->input(1)));
  const bool is_last = axes == Shape{-1} || axes == Shape{std::ssize(graph.sizes_of(value)) - 1};
  return is_last ? mean->input(0) : "";
}

/// The numerator and the denominator of a quotient, which may be a product with a reciprocal.
std::pair<std::string, std::string> quotient_of(const std::string& value, const Rewriter& graph) {
  if (const Node* quotient = graph.producer(value, "Div"))
    return {quotient->input(0), quotient->input(1)};
  const Node* product = graph.producer(value, "Mul");
  if (!product) return {};
  if (const Node* inverse = graph.producer(product->input(1), "Reciprocal"))
    return {product->input(0), inverse->input(0)};
  const Node* inverse = graph.producer(product->input(1), "Div");
  if (!inverse || graph.number(inverse->input(0)) != 1) return {};
  return {product->input(0), inverse->input(1)};
}

/// gain x value / sqrt(mean(value^2) + epsilon), where the value may be an input less its mean.
std::optional<Norm> scaled_norm(const Node& product, const Rewriter& graph) {
  const size_t gain = graph.shapes().constant(product.input(0)) ? 0 : 1;
  const auto [value, root] = quotient_of(product.input(1 - gain), graph);
  const Node* sqrt = graph.producer(root, "Sqrt");
  const Node* sum = sqrt ? graph.producer(sqrt->input(0), "Add") : nullptr;
  const Node* square = sum ? graph.producer(averaged(sum->input(0), graph), "Pow") : nullptr;
  const std::optional<float> epsilon = square ? graph.number(sum->input(1)) : std::nullopt;
  if (!epsilon || square->input(0) != value || graph.number(square->input(1)) != 2)
    return std::nullopt;
  const Node* centred = graph.producer(value, "Sub");
  const bool is_centred = centred && averaged(centred->input(1), graph) == centred->input(0);
  return Norm{is_centred ? centred->input(0) : value, product.input(gain), "", *epsilon,
              is_centred};
}

}  // namespace

std::optional<Norm> match_norm(const Node& node, const Rewriter& graph) {
  if (node.op == "LayerNormalization") {
    const auto axis = node.attribute<int64_t>("axis", -1);
    if (node.outputs.size() > 1 ||
        (axis != -1 && axis != std::ssize(graph.sizes_of(node.input(0))) - 1))
      return std::nullopt;
    return Norm{node.input(0), node.input(1), node.input(2), node.attribute("epsilon", 1e-5F)};
  }
  const Node* product = node.op == "Add" ? graph.producer(node.input(0), "Mul") : &node;
  std::optional<Norm> norm =
      product && product->op == "Mul" ? scaled_norm(*product, graph) : std::nullopt;
  // A layer norm ends in its offset, and an RMS norm has none.
  if (!norm || norm->is_centred == (product == &node)) return std::nullopt;
  if (norm->is_centred) norm->offset = node.input(1);
  return norm;
}

}  // namespace onnxtune::graph
