#pragma once

#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "onnxtune/options.h"

namespace onnxtune::diffing {

/// The operator without what quantizing or fusing adds to its name. Gemm counts as MatMul.
std::string_view base_operator(const graph::Node& node);

/// Whether the base operator multiplies by a matrix or a kernel.
bool is_weighted(const graph::Node& node);

/// Operators that take the same inputs, so that one can be mistaken for another.
struct OperatorGroup {
  Mutation kind;
  std::vector<std::string_view> operators;
};

/// Null if the operator has none.
const OperatorGroup* group_of(std::string_view op);

/// Whether a node only copies or rounds its first input.
bool is_transparent(const graph::Node& node);

}  // namespace onnxtune::diffing
