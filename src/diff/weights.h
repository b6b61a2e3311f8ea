#pragma once

#include "diff/outline.h"
#include "tasks/difference.h"

namespace onnxtune::diffing {

/// The constants that a model's operations really compute with: unpacked and dequantized.
class Weights {
 public:
  /// `outline` must outlive it.
  explicit Weights(const Outline& outline);

  /// Null for a value that is no constant, or that could not be worked out.
  const Tensor* find(const std::string& value) const;
  /// A node's floating-point weights, in order. A Gemm's are stored as a MatMul's.
  Tensors of(const graph::Node& node) const;
  /// The same, once the BatchNormalization that follows the node is folded into it.
  Tensors folded(const graph::Node& node, const graph::Node& norm) const;

 private:
  const Outline* outline_;
  std::unordered_map<std::string, Tensor> derived_;
};

/// The largest of them; undefined if there are none.
Tensor main_weight(const Tensors& weights);

/// Compares all the weights if they pair up, and otherwise the largest of each side. Nothing if
/// those differ in shape.
std::optional<tasks::Difference> compare_weights(const Tensors& first, const Tensors& second);

}  // namespace onnxtune::diffing
