#pragma once

#include <map>
#include <optional>
#include <string>

#include "graph/graph.h"

// Only dense float32 weights can be rounded. These passes give others that form, and take it away
// again from those that stay as they are.

namespace onnxtune::graph {

/// How the file held a constant of the main graph that is now dense float32.
struct StoredForm {
  Tensor widened;
  Tensor halves;       ///< Undefined if it was sparse.
  std::string sparse;  ///< Still encoded.

  size_t bytes() const { return halves.bytes().size() + sparse.size(); }
};
using StoredForms = std::map<std::string, StoredForm>;

/// Float16 or bfloat16, if that holds more of the constants' bytes than float32 does.
std::optional<DataType> half_type(const Graph& graph);

/// Makes sparse weights dense, unless they take under half a byte for each entry. A half model then
/// computes in float32, between inputs and outputs of the types that it had; unless one of
/// those is a sequence or a map of halves.
StoredForms widen(Graph& graph);

/// Adds the other float32 constants of the main graph that `half` holds exactly, such as those
/// that were stored behind a Cast.
void add_exact_halves(const Graph& graph, DataType half, StoredForms& forms);

/// A tidy bfloat16 model, widened, since few CPU kernels take that type. Nothing for any other.
std::optional<Model> without_bfloat16(const Model& model);

/// Stores as it was each constant that has not changed since.
void restore(Graph& graph, const StoredForms& forms);

}  // namespace onnxtune::graph
