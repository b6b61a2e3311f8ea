#include "graph/gradient.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "graph/wiring.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

double dot(const Tensor& first, const Tensor& second) {
  const std::span<const float> values = first.values<float>();
  return std::inner_product(values.begin(), values.end(), second.values<float>().begin(), 0.0);
}

graph::Model model_of_x(const std::string& nodes, int opset = 13) {
  return make_model(text(R"((float[N, 4, 7, 6] x) => (float[] y) <int64[1] one = {{1}},
      int64[1] three = {{3}}, int64[1] last = {{-1}}, int64[3] picks = {{2, 0, 2}}, float two = {{2}},
      int64[2] flat = {{-1, 6}}, int64[8] pads = {{0, 0, 1, 0, 0, 0, 2, 1}},
      float[4] twice = {{1, 1, 2, 2}}> {{ {} }})",
                         nodes),
                    {{"w", random_tensor({4, 2, 3, 2})},
                     {"m", random_tensor({6, 5})},
                     {"v", random_tensor({6}, 3)}},
                    opset);
}

graph::Gradients gradients_of(const graph::Model& model) {
  const graph::SymbolicShapes shapes(model.graph, model.opset(), nullptr);
  return with_gradients(model, shapes, std::array<std::string, 1>{"y"}, {"x"});
}

TEST(Gradient, MatchesADifferenceOfTwoRuns) {
  for (const std::string nodes : {
           "y = Conv<group = 2, strides = [2, 3], pads = [1, 0, 0, 1], dilations = [1, 2]>(x, w)",
           R"(y = Conv<group = 2, strides = [2, 1], auto_pad = "SAME_LOWER">(x, w))",
           R"(y = Conv<group = 2, strides = [2, 1], auto_pad = "SAME_UPPER">(x, w))",
           ("y = ConvTranspose<strides = [2, 2], pads = [1, 0, 1, 0],"
            " output_padding = [1, 1]>(x, w)"),
           ("t = Transpose<perm = [0, 1, 3, 2]>(x)  a = MatMul(x, t)"
            "  b = MatMul(a, x)  y = MatMul(b, m)"),
           "r = Reshape(x, flat)  y = Gemm<alpha = 0.5>(r, m)",
           "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(x)",
           "y = AveragePool<kernel_shape = [3, 2], strides = [2, 2]>(x)",
           "p = GlobalAveragePool(x)  s = Sigmoid(p)  y = Mul(x, s)",
           "a = ReduceMean<axes = [2], keepdims = 0>(x)  y = ReduceSum(a, one)",
           "n = ReduceL2<axes = [-1]>(x)  y = Div(x, n)",
           "a = Pow(x, two)  b = Add(a, two)  c = Sqrt(b)  d = Erf(x)  y = Sub(c, d)",
           "a = Relu(x)  b = Softmax<axis = 1>(a)  y = LogSoftmax(b)",
           "y = LayerNormalization(x, v, v)",
           ("a = Slice(x, one, three, one)  b = Gather<axis = 1>(x, picks)"
            "  y = Concat<axis = 1>(a, x, b)"),
           "a, b = Split<axis = 1>(x)  c = Mul(a, b)  y = Pad(c, pads, two)",
           R"(y = Resize<mode = "nearest">(x, , twice))",
           "c = Greater(v, two)  y = Where(c, two, x)",
       }) {
    SCOPED_TRACE(nodes);
    const graph::Model model = model_of_x(nodes, nodes.contains("LayerNorm") ? 17 : 13);
    const Tensor x = random_tensor({2, 4, 7, 6});
    const Tensor seed = random_tensor(run(model, {x})[0].shape(), 2);
    const graph::Gradients gradients = gradients_of(model);
    ASSERT_TRUE(gradients.of.contains("x"));
    const Tensor slopes = run(expose(gradients.model, {gradients.of.at("x")}), {x, seed})[0];
    ASSERT_EQ(slopes.shape(), x.shape());

    const Tensor direction = random_tensor(x.shape(), 5);
    const auto moved = [&](float step) {
      const Tensor other = edited(
          x, [&](size_t i, float value) { return value + step * direction.values<float>()[i]; });
      return dot(run(model, {other})[0], seed);
    };
    EXPECT_NEAR(dot(slopes, direction), (moved(1e-3F) - moved(-1e-3F)) / 2e-3,
                0.01 * std::sqrt(dot(slopes, slopes)));
  }
}

TEST(Gradient, IsMissingWhereOnePathHasNoRule) {
  const graph::Gradients gradients =
      gradients_of(model_of_x("a = Floor(x)  b = Tanh(a)  y = Add(b, x)"));
  EXPECT_FALSE(gradients.of.contains("x"));
  EXPECT_TRUE(gradients.of.contains("a"));
  EXPECT_FALSE(
      gradients_of(model_of_x("c = Greater(x, two)  y = Where(c, two, x)")).of.contains("x"));
}

}  // namespace
}  // namespace onnxtune::test
