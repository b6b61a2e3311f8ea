#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/random.h"
#include "engine/engine.h"

namespace onnxtune::test {

using Constants = std::map<std::string, Tensor>;

double normal(Random& random);
/// Normal values; the same for the same shape and seed.
Tensor random_tensor(const Shape& shape, uint64_t seed = 1, double deviation = 1, double mean = 0);
/// Scaled so that a layer's output is about as large as its input.
Tensor random_weight(const Shape& shape, uint64_t seed = 1);
/// `edit(index, value)` gives each new value.
Tensor edited(const Tensor& tensor, const std::function<float(size_t, float)>& edit);

template <typename T = float>
std::vector<T> elements(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

/// From a graph in ONNX's text syntax. A node with no name gets that of its first output.
graph::Model make_model(const std::string& graph, const Constants& constants = {}, int opset = 13);

/// Two dense layers: x [N, 32] -> h -> r -> y [N, 16].
graph::Model dense_model();
/// A residual block, a Concat, pools and a dense head: x [1, 8, 12, 12] -> y [1, 10].
graph::Model residual_model();
/// Two Convs whose channels differ sixteenfold, joined and pooled to p, and a grouped Conv that
/// listens most to the quiet ones: x [1, 8, 12, 12] -> y [1, 16, 6, 6].
graph::Model uneven_model(const std::string& tail = "y = Conv<group = 2>(p, wc, bc)");

const engine::Engine& engine();
Tensors run(const graph::Model& model, const Tensors& feed);
double sqnr_db(const Tensor& reference, const Tensor& actual);
/// How many nodes of the main graph have each operator.
std::map<std::string, int> operator_counts(const graph::Model& model);

/// tidy() and normalize(), with the real engine for constants.
graph::Model normalized(const graph::Model& model);

}  // namespace onnxtune::test
