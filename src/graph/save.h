#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace onnxtune::graph {

/// The contents of a self-contained .onnx file. The same model gives the same bytes.
std::string serialize(const Model& model);

/// `serialize(model).size()`, without touching the main graph's weights.
size_t serialized_size(const Model& model);

/// A hash of the whole model, weights included, at any size.
std::string fingerprint(const Model& model);

/// A model for an engine in this process: the large constants of the main graph are only named.
struct Skeleton {
  std::string encoded;
  std::vector<std::string> names;
  Tensors constants;
};

Skeleton to_skeleton(const Model& model);

}  // namespace onnxtune::graph
