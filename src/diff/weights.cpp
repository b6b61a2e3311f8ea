#include "diff/weights.h"

#include <ranges>

#include "diff/layout.h"
#include "engine/engine.h"
#include "graph/rewrite/passes.h"

namespace onnxtune::diffing {
namespace {

/// Scales and zero points are one for all, or one for each entry of `axis`.
Tensor dequantized(const Tensor& levels, const Tensor& scales, const Tensor& zeros, size_t axis) {
  std::vector<float> values(std::from_range, convert(levels, DataType::kFloat).values<float>());
  const std::vector<long double> scale = numbers_of(scales);
  const std::vector<long double> zero = numbers_of(zeros);
  size_t run = 1;
  for (size_t later = axis + 1; later < levels.rank(); ++later) run *= levels.dim(later);
  for (size_t i = 0; i < values.size() && !scale.empty() && !zero.empty(); ++i) {
    values[i] = static_cast<float>((values[i] - zero[i / run % zero.size()]) *
                                   scale[i / run % scale.size()]);
  }
  return {levels.shape(), std::move(values)};
}

bool stores_transposed(const graph::Node& node) {
  return node.attribute<int64_t>("transB", 0) != 0;
}

Tensors as_matmul(const graph::Node& node, Tensors weights) {
  if (stores_transposed(node) && !weights.empty() && weights[0].rank() == 2 &&
      weights[0].size() > 0) {
    const Tensor& matrix = weights[0];
    weights[0] = transposed(matrix, 1, matrix.dim(0), {matrix.shape()[1], matrix.shape()[0]});
  }
  return weights;
}

}  // namespace

Weights::Weights(const Outline& outline) : outline_(&outline) {
  std::vector<std::string> names;
  for (const graph::Node& node : outline.model.graph.nodes) {
    if (!outline.is_operation(node)) continue;
    for (const std::string& input : node.inputs) {
      const bool is_derived =
          outline.flow.of(input) == graph::Dependence::kConstants && outline.wiring.producer(input);
      if (is_derived && derived_.try_emplace(input).second) names.push_back(input);
    }
  }
  if (names.empty()) return;
  try {
    const Tensors values =
        engine::stock_engine()->load(extract(outline.model, {}, names), 1)->run({});
    for (size_t i = 0; i < names.size(); ++i) derived_[names[i]] = values[i].detached();
  } catch (const EngineError&) {
    derived_.clear();  // Layers are then matched and described without them.
  }
}

const Tensor* Weights::find(const std::string& value) const {
  const auto found = derived_.find(value);
  return found == derived_.end() ? outline_->model.graph.constant(value) : &found->second;
}

Tensors Weights::of(const graph::Node& node) const {
  if (node.named({"QLinearConv", "QLinearMatMul", "QGemm"})) {
    const Tensor* levels = find(node.input(3));
    const Tensor* scales = find(node.input(4));
    const Tensor* zeros = find(node.input(5));
    if (!levels || !scales || !zeros || levels->rank() == 0) return {};
    const size_t axis =
        node.op == "QLinearConv" || stores_transposed(node) ? 0 : levels->rank() - 1;
    return as_matmul(node, {dequantized(*levels, *scales, *zeros, axis)});
  }
  Tensors weights;
  for (const std::string& input : node.inputs) {
    const Tensor* weight = find(input);
    // The float inputs of other quantized operators are scales, not weights.
    if (weight && is_floating(weight->type()) && !graph::is_quantized(node))
      weights.push_back(*weight);
  }
  return as_matmul(node, std::move(weights));
}

Tensors Weights::folded(const graph::Node& node, const graph::Node& norm) const {
  graph::Graph pair{.nodes = {node, norm}};
  for (const graph::Node& part : pair.nodes) {
    for (const std::string& input : part.inputs) {
      if (const Tensor* weight = find(input)) pair.constants[input] = *weight;
    }
  }
  fold_batch_norm(pair);
  Tensors weights;
  for (const std::string& input : pair.nodes.front().inputs) {
    if (const Tensor* weight = pair.constant(input)) weights.push_back(*weight);
  }
  return pair.nodes.size() == 1 ? as_matmul(node, std::move(weights)) : Tensors();
}

Tensor main_weight(const Tensors& weights) {
  return weights.empty() ? Tensor() : std::ranges::max(weights, {}, &Tensor::size);
}

std::optional<tasks::Difference> compare_weights(const Tensors& first, const Tensors& second) {
  if (first.empty() || second.empty()) return std::nullopt;
  const auto fits = [](const Tensor& a, const Tensor& b) { return can_fit(b.shape(), a.shape()); };
  if (!std::ranges::equal(first, second, fits)) {
    if (first.size() + second.size() == 2) return std::nullopt;
    return compare_weights({main_weight(first)}, {main_weight(second)});
  }
  tasks::Difference total;
  for (const auto [a, b] : std::views::zip(first, second))
    total += tasks::difference_of(a, fit_to(b, a.shape()));
  return total;
}

}  // namespace onnxtune::diffing
