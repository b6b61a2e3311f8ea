#include "support/models.h"

#include <cmath>
#include <numbers>

#include "graph/load.h"
#include "graph/rewrite/normalize.h"

namespace onnxtune::test {

double normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

Tensor random_tensor(const Shape& shape, uint64_t seed, double deviation, double mean) {
  Random random(seed);
  std::vector<float> values(checked_byte_size(shape, 1).value_or(0));
  for (float& value : values) value = static_cast<float>(mean + deviation * normal(random));
  return {shape, std::move(values)};
}

Tensor random_weight(const Shape& shape, uint64_t seed) {
  const auto count = static_cast<double>(checked_byte_size(shape, 1).value_or(0));
  return random_tensor(shape, seed, std::sqrt(static_cast<double>(shape[0]) / count));
}

Tensor edited(const Tensor& tensor, const std::function<float(size_t, float)>& edit) {
  std::vector<float> values = elements(tensor);
  for (size_t i = 0; i < values.size(); ++i) values[i] = edit(i, values[i]);
  return {tensor.shape(), std::move(values)};
}

graph::Model make_model(const std::string& graph, const Constants& constants, int opset) {
  graph::Model model = graph::parse_model_text(
      text(R"(<ir_version: 8, opset_import: ["": {}, "local": 1]> test {})", opset, graph));
  if (!graph.contains("local")) model.opsets.erase("local");
  model.graph.constants.insert(constants.begin(), constants.end());
  edit_each_graph(model.graph, [](graph::Graph& part, const std::string&) {
    for (graph::Node& node : part.nodes) {
      if (node.name.empty()) node.name = node.outputs[0];
    }
  });
  return model;
}

graph::Model dense_model() {
  return make_model(R"((float[N, 32] x) => (float[N, 16] y) {
      h = Gemm <transB = 1> (x, w1, b1)
      r = Relu(h)
      y = Gemm(r, w2, b2) })",
                    {{"w1", random_weight({48, 32}, 1)},
                     {"b1", random_tensor({48}, 2, 0.1)},
                     {"w2", random_weight({48, 16}, 3)},
                     {"b2", random_tensor({16}, 4, 0.1)}});
}

graph::Model residual_model() {
  return make_model(
      R"((float[1, 8, 12, 12] x) => (float[1, 10] y) <float lo = {0}, float hi = {6}> {
      stem = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
      stem_relu = Relu(stem)
      pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (stem_relu)
      depthwise = Conv <group = 16, pads = [1, 1, 1, 1]> (pooled, w2, b2)
      clipped = Clip(depthwise, lo, hi)
      pointwise = Conv(clipped, w3)
      sum = Add(pointwise, pooled)
      sum_relu = Relu(sum)
      side = Conv(pooled, w4, b4)
      side_relu = Relu(side)
      joined = Concat <axis = 1> (sum_relu, side_relu)
      mean = GlobalAveragePool(joined)
      flat = Flatten(mean)
      y = Gemm <transB = 1> (flat, w5, b5) })",
      {{"w1", random_weight({16, 8, 3, 3}, 1)},
       {"b1", random_tensor({16}, 2, 0.1)},
       {"w2", random_weight({16, 1, 3, 3}, 3)},
       {"b2", random_tensor({16}, 4, 0.1)},
       {"w3", random_weight({16, 16, 1, 1}, 5)},
       {"w4", random_weight({16, 16, 1, 1}, 6)},
       {"b4", random_tensor({16}, 7, 0.1)},
       {"w5", random_weight({10, 32}, 8)},
       {"b5", random_tensor({10}, 9, 0.1)}});
}

graph::Model uneven_model(const std::string& tail) {
  const auto level = [](size_t channel) { return channel % 4 == 0 ? 1.0F : 1.0F / 16; };
  const auto rows = [&](const Tensor& all) {
    return edited(all, [&](size_t i, float value) { return value * level(i * 8 / all.size()); });
  };
  return make_model(
      R"((float[1, 8, 12, 12] x) => (float[1, 16, 6, 6] y) {
        a = Conv(x, wa, ba)  ra = Relu(a)  b = Conv<pads = [1, 1, 1, 1]>(x, wb)  rb = Relu(b)
        j = Concat<axis = 1>(ra, rb)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(j) )" +
          tail + "}",
      {{"wa", rows(random_weight({8, 8, 1, 1}, 1))},
       {"ba", rows(random_tensor({8}, 2, 0.3))},
       {"wb", rows(random_weight({8, 8, 3, 3}, 3))},
       {"wc", edited(random_weight({16, 8, 1, 1}, 4),
                     [&](size_t i, float value) { return value / level(i); })},
       {"bc", random_tensor({16}, 5, 0.3)},
       {"zero", scalar(0.0F)},
       {"six", scalar(6.0F)}});
}

const engine::Engine& engine() {
  static const std::shared_ptr<const engine::Engine> runtime = engine::stock_engine();
  return *runtime;
}

Tensors run(const graph::Model& model, const Tensors& feed) {
  Tensors outputs;
  const auto session = engine().load(model, 1);
  for (const Tensor& output : session->run(feed)) outputs.push_back(output.detached());
  return outputs;
}

double sqnr_db(const Tensor& reference, const Tensor& actual) {
  if (reference.shape() != actual.shape()) return -INFINITY;
  double signal = 0;
  double noise = 1e-30;
  for (size_t i = 0; i < reference.size(); ++i) {
    const double want = reference.values<float>()[i];
    signal += want * want;
    noise += std::pow(actual.values<float>()[i] - want, 2);
  }
  return 10 * std::log10(signal / noise);
}

std::map<std::string, int> operator_counts(const graph::Model& model) {
  std::map<std::string, int> counts;
  for (const graph::Node& node : model.graph.nodes) ++counts[node.op];
  return counts;
}

graph::Model normalized(const graph::Model& model) {
  exec::Warnings warnings;
  return normalize(
      tidy(model, warnings), [](const graph::Model& part) { return run(part, {}); }, warnings);
}

}  // namespace onnxtune::test
