// Our arithmetic against the runtime's.

#include <cmath>

#include "exec/context.h"
#include "formats/analyse.h"
#include "formats/lower.h"
#include "quant/hessian.h"
#include "quant/kernels.h"
#include "quant/quant_params.h"
#include "support/models.h"
#include "support/property.h"

namespace onnxtune::test {
namespace {

float draw_magnitude() { return std::pow(10.0F, static_cast<float>(draw(-600, 600)) / 100); }

TEST(Arithmetic, ActivationsRoundAsInTheRuntime) {
  const auto session = engine().load(make_model(R"(
      (float[N] x, float scale, uint8 zero) => (uint8[N] q, float[N] y) {
        q = QuantizeLinear(x, scale, zero)
        y = DequantizeLinear(q, scale, zero) })"),
                                     1);
  expect_property([&] {
    const float high = draw_magnitude();
    const quant::QuantParams grid =
        quant::QuantParams::covering(-high * static_cast<float>(draw(0, 20)) / 10, high);
    std::vector<float> values = elements(random_tensor({draw(1, 99)}, draw(0, 1000), high));
    for (int half_steps = -600; half_steps <= 600; ++half_steps) {
      values.push_back(static_cast<float>(half_steps) / 2 * grid.scale);
    }
    const Tensors got = session->run(
        {vector_tensor(values), scalar(grid.scale), scalar(static_cast<uint8_t>(grid.zero_point))});
    for (size_t i = 0; i < values.size(); ++i) {
      RC_ASSERT(grid.quantize(values[i]) == got[0].values<uint8_t>()[i]);
      RC_ASSERT(grid.dequantize(grid.quantize(values[i])) == got[1].values<float>()[i]);
    }
    RC_ASSERT(grid.dequantize(grid.quantize(0)) == 0.0F);
  });
}

TEST(Arithmetic, WeightsRoundAsInTheRuntime) {
  const auto session = engine().load(make_model(R"(
      (float[N] w, float[N] scale, int8[N] zero) => (int8[N] q) {
        q = QuantizeLinear <axis = 0> (w, scale, zero) })"),
                                     1);
  expect_property([&] {
    const int count = draw(2, 40);
    const float size = draw_magnitude();
    const Tensor weights = random_tensor({count}, draw(0, 1000), 60 * size);
    const Tensor scales = random_tensor({count}, 1, size / 10, size);
    std::vector<float> codes = elements(weights);
    std::vector<float> errors(count);
    std::vector<float> costs(count);
    quant::round_step({codes, scales.values<float>().data(), nullptr, nullptr, -127, 127, 1,
                       errors.data(), costs.data()});
    const Tensors got = session->run({weights, scales, vector_tensor(std::vector<int8_t>(count))});
    for (int i = 0; i < count; ++i) {
      RC_ASSERT(codes[i] == std::max(-127.0F, static_cast<float>(got[0].values<int8_t>()[i])));
    }
  });
}

struct RandomLayer {
  graph::Model model;
  Tensor input;
};

RandomLayer draw_layer() {
  const int kind = draw(0, 4);
  const int64_t groups = draw(1, 3);
  const int64_t in = draw(1, 4);
  const int64_t out = draw(1, 4);
  const int64_t kernel = draw(1, 3);
  Shape input{2, groups * in, draw(5, 8), draw(5, 8)};
  Shape weight{groups * out, in, kernel, 2};
  const std::vector<std::string> paddings{"pads = [1, 0, 0, 1], dilations = [2, 1]",
                                          R"(auto_pad = "SAME_UPPER")",
                                          R"(auto_pad = "SAME_LOWER")"};
  std::string op = text("Conv <group = {}, strides = [{}, {}], {}>", groups, draw(1, 2), draw(1, 2),
                        paddings[kind == 0 ? draw(0, 2) : 0]);
  if (kind == 1) {
    op.insert(4, "Transpose");
    weight = {groups * in, out, kernel, 2};
  } else if (kind > 1) {
    op = std::vector{"MatMul", "Gemm <transB = 1>", "Gemm <transA = 1>"}[kind - 2];
    input = std::vector<Shape>{{2, 3, in}, {5, in}, {in, 5}}[kind - 2];
    weight = kind == 3 ? Shape{out, in} : Shape{in, out};
  }
  graph::Model model =
      make_model(text("(float{} x) => (float y) {{ y = {} (x, w) }}", to_string(input), op),
                 {{"w", random_tensor(weight, draw(0, 1000), draw_magnitude() / 1000)}});
  model.graph.outputs[0].dims.reset();
  return {model, random_tensor(input, draw(0, 1000))};
}

TEST(Arithmetic, PatchesTimesWeightsGiveTheRuntimesOutput) {
  expect_property([] {
    const auto [model, input] = draw_layer();
    const quant::Layer layer = formats::analyse(model).network.layers.at(0);
    const graph::WeightLayout& layout = layer.layout;
    Random random(0);
    const quant::Patches patches = quant::sample_patches(model.graph.nodes[0], layer.weight.shape(),
                                                         layout, input, SIZE_MAX, random);
    const Tensor expected = run(model, {input})[0];
    RC_ASSERT(patches.positions * layout.channels() == expected.size());

    const size_t area = layer.weight.rank() == 4 ? expected.dim(2) * expected.dim(3) : 1;
    std::vector<float> products(expected.size());
    for (size_t at = 0; at < products.size(); ++at) {
      const size_t channel = at / area % layout.channels();
      const size_t position = at / area / layout.channels() * area + at % area;
      const float* patch =
          &patches.values[(position * layout.groups + channel / layout.rows) * layout.columns];
      for (size_t i = 0; i < layout.columns; ++i) {
        products[at] += patch[i] * layer.weight.values<float>()[layout.index(channel, i)];
      }
    }
    RC_ASSERT(sqnr_db(expected, Tensor(expected.shape(), products)) > 90);
  });
}

TEST(Arithmetic, TheRuntimeDecodesTheWeightsThatWeMeant) {
  expect_property([] {
    exec::Context context({.jobs = 1});
    const auto [network, space] = formats::analyse(draw_layer().model);
    const quant::Layer& layer = network.layers.at(0);
    quant::Statistics statistics = no_statistics(network);
    statistics.params = {{"x", {}}, {"y", {}}};
    const formats::Encodings encodings =
        encode(network, space, std::move(statistics), context.executor);
    for (const Format format : space.choices(0)) {
      // Each bit is worth 6 dB, of which clipping and a 7-bit limit may take some.
      const int bits = info_of(format).bits;
      const double least_db = std::min(6 * bits - (bits < 8 ? 12 : 18), 45);
      const Tensor decoded = run(
          extract(info_of(format).is_packed() ? lower(network, encodings, {format})
                                              : lower_exposing(network, encodings, {format}, {"w"}),
                  {}, {"w"}),
          {})[0];
      std::vector<float> row(layer.layout.columns);
      for (size_t channel = 0; channel < layer.layout.channels(); ++channel) {
        formats::Schemes::at(format).decode(layer, encodings.of(0, format), channel, row);
        for (size_t column = 0; column < row.size(); ++column) {
          const float got = decoded.values<float>()[layer.layout.index(channel, column)];
          // A packed format takes an Exp, whose last digit differs between libraries.
          RC_ASSERT(std::abs(got - row[column]) <=
                    (info_of(format).is_packed() ? 1e-5F * std::abs(got) : 0));
        }
      }
      RC_ASSERT(sqnr_db(layer.weight, decoded) > least_db);
    }
  });
}

TEST(Arithmetic, HalvesRoundAsTheCompilersDo) {
  expect_property([] {
    const Tensor values = random_tensor({draw(1, 99)}, draw(0, 1000), draw_magnitude() / 200);
    std::vector<Half> halves(values.size());
    std::vector<float> squares(values.size());
    quant::to_halves(values.values<float>(), halves.data(), squares.data());
    RC_ASSERT(vector_tensor(halves).bytes() == convert(values, DataType::kHalf).bytes());
  });
}

TEST(Arithmetic, TheProductKernelMatchesTheRuntimesGemm) {
  const auto session = engine().load(make_model(R"(
      (float[K, M] a, float[K, N] b, float[M, N] c) => (float[M, N] y) {
        y = Gemm <transA = 1> (a, b, c) })"),
                                     1);
  expect_property([&] {
    const Tensor left = random_tensor({draw(1, 600), draw(1, 400)}, 1);
    const Tensor right = random_tensor({left.shape()[0], draw(1, 70)}, 2);
    const Tensor start = random_tensor({left.shape()[1], right.shape()[1]}, 3);
    const auto view = [](const Tensor& matrix) {
      return quant::MatrixView<const float>{matrix.values<float>().data(), matrix.dim(0),
                                            matrix.dim(1), matrix.dim(1)};
    };
    std::vector<float> sums = elements(start);
    add_products({sums.data(), start.dim(0), start.dim(1), start.dim(1)}, view(left), view(right));
    RC_ASSERT(sqnr_db(session->run({left, right, start})[0], Tensor(start.shape(), sums)) > 90);
  });
}

}  // namespace
}  // namespace onnxtune::test
