// What a plan says must be what the runtime runs: in its optimised graph, and in its values.

#include "formats/lower.h"

#include <gmock/gmock.h>

#include "formats/analyse.h"
#include "formats/fusion.h"
#include "graph/libonnx.h"
#include "graph/save.h"
#include "support/rig.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

Tensor images() { return random_tensor({80, 8, 12, 12}); }
Tensor rows() { return random_tensor({200, 32}); }

int integer_kernels(const graph::Model& lowered) {
  auto counts = operator_counts(engine().optimized(lowered));
  return counts["QLinearConv"] + counts["QGemm"] + counts["QLinearMatMul"] +
         counts["MatMulIntegerToFloat"];
}

TEST(Lower, AnInt8NetworkIsConvertedOnlyAtItsInput) {
  const Rig rig(residual_model(), images());
  const quant::Plan plan = rig.model.space.uniform_plan(Format::kInt8);
  auto running = operator_counts(engine().optimized(rig.lowered(plan)));
  EXPECT_EQ(running["QLinearConv"], 4);
  EXPECT_EQ(running["QuantizeLinear"], 1);
  for (const char* op : {"QLinearAdd", "QLinearConcat", "QGemm"}) EXPECT_EQ(running[op], 1) << op;
  for (const char* op : {"DequantizeLinear", "Relu", "Clip"}) EXPECT_EQ(running[op], 0) << op;
  EXPECT_GT(rig.sqnr(plan), 35);
}

/// The model with its quantization spelled out in float operators, which no runtime rewrites.
graph::Model spelled_out(graph::Model model) {
  std::vector<graph::Node> nodes;
  for (const graph::Node& node : model.graph.nodes) {
    const bool quantizes = node.is("QuantizeLinear");
    if (!quantizes && !node.is("DequantizeLinear")) {
      nodes.push_back(node);
      continue;
    }
    Constants& constants = model.graph.constants;
    const std::string& out = node.outputs[0];
    Tensor scale = constants.at(node.inputs[1]);
    if (const Tensor* codes = model.graph.constant(node.inputs[0])) {
      const size_t run = scale.size() == 1 || node.attribute<int64_t>("axis", 1) != 0
                             ? 1
                             : codes->size() / scale.size();
      constants[out] = edited(convert(*codes, DataType::kFloat), [&](size_t i, float code) {
        return code * scale.values<float>()[i / run % scale.size()];
      });
    } else if (quantizes) {
      const float zero = constants.at(node.inputs[2]).values<uint8_t>()[0];
      constants[out + "lo"] = scalar(-zero);
      constants[out + "hi"] = scalar(255 - zero);
      nodes.push_back({out + "1", "Div", {node.inputs[0], node.inputs[1]}, {out + "1"}});
      nodes.push_back({out + "2", "Round", {out + "1"}, {out + "2"}});
      nodes.push_back({out + "3", "Clip", {out + "2", out + "lo", out + "hi"}, {out}});
    } else {
      nodes.push_back({node.name, "Mul", {node.inputs[0], node.inputs[1]}, {out}});
    }
  }
  model.graph.nodes = std::move(nodes);
  return model;
}

void expect_every_mix_to_run_as_planned(const Rig& rig) {
  const size_t layers = rig.network.layers.size();
  for (unsigned mask = 0; mask < 1U << layers; ++mask) {
    SCOPED_TRACE(mask);
    quant::Plan plan;
    for (unsigned i = 0; i < layers; ++i) {
      plan.push_back((mask >> i & 1U) != 0
                         ? Format::kInt8
                         : std::array{Format::kFp32, Format::kW8, Format::kW16}[(mask + i) % 3]);
    }
    const graph::Model lowered = rig.lowered(plan);
    check_conformance(lowered);
    EXPECT_EQ(integer_kernels(lowered), std::ranges::count(plan, Format::kInt8));
    const Tensors feed = rig.data.feed(0);
    EXPECT_GT(sqnr_db(run(spelled_out(lowered), feed)[0], run(lowered, feed)[0]), 60);
    EXPECT_GT(rig.sqnr(plan), 25);
  }
}

TEST(Lower, EveryMixOfConvolutionsRunsAsPlanned) {
  expect_every_mix_to_run_as_planned(Rig(residual_model(), images()));
}

TEST(Lower, EveryMixOfDenseLayersRunsAsPlanned) {
  const graph::Model model = make_model(R"((float[1, 32] x) => (float[1, 32] y, float[1, 32] b) {
        a = Gemm(x, w1, b1)
        r = Relu(a)
        m = MatMul(r, w2)
        s = Add(m, b1)
        b = Gemm(s, w3, b1)
        c = Gemm(b, w4)
        y = Tanh(c) })",
                                        {{"w1", random_weight({32, 32}, 1)},
                                         {"w2", random_weight({32, 32}, 2)},
                                         {"w3", random_weight({32, 32}, 3)},
                                         {"w4", random_weight({32, 32}, 4)},
                                         {"b1", random_tensor({32}, 5, 0.1)}});
  expect_every_mix_to_run_as_planned(Rig(model, rows()));
}

TEST(Lower, WithoutTheBarrierTheRuntimeQuantizesAFloatLayer) {
  const Rig rig(residual_model(), images());
  graph::Model lowered = rig.lowered(
      rig.plan({{"stem", Format::kInt8}, {"pointwise", Format::kInt8}, {"side", Format::kInt8}}));
  EXPECT_EQ(integer_kernels(lowered), 3);
  for (graph::Node& node : lowered.graph.nodes) {
    if (node.is("Sum")) node.op = "Identity";
  }
  EXPECT_EQ(integer_kernels(lowered), 4);
}

TEST(Lower, WeightOnlyFormatsAreDecodedAtLoad) {
  const Rig rig(dense_model(), rows());
  const quant::Plan plan{Format::kW8, Format::kW16};
  const graph::Model lowered = rig.lowered(plan);
  EXPECT_EQ(operator_counts(engine().optimized(lowered)),
            operator_counts(engine().optimized(rig.network.model)));
  const auto saved = [&](size_t layer) {
    return static_cast<double>(rig.model.bytes(layer, Format::kFp32) -
                               rig.model.bytes(layer, plan[layer]));
  };
  EXPECT_NEAR(static_cast<double>(serialized_size(rig.network.model) - serialized_size(lowered)),
              saved(0) + saved(1), 40);
}

TEST(Lower, WeightsUseEightBitsWhereTheirPairsAreKnown) {
  for (const int64_t inputs : {6, 7}) {
    const Rig rig(
        make_model(text("(float[N, {}] x) => (float[N, 40] y) {{ y = MatMul(x, w) }}", inputs),
                   {{"w", random_weight({inputs, 40})}}),
        random_tensor({100, inputs}));
    for (const Format format : {Format::kInt8, Format::kInt8Dynamic}) {
      const auto codes = rig.model.encodings.of(0, format).weight.codes.values<int8_t>();
      EXPECT_EQ(std::ranges::max(codes) > 63, inputs == 6);
      for (size_t at = 0; at + 40 < codes.size(); at += at % 40 == 39 ? 41 : 1)
        EXPECT_LE(std::abs(codes[at] + codes[at + 40]), 128);
    }
  }
}

TEST(Lower, LargeInputsTimesLargeWeightsDoNotSaturate) {
  const Rig rig(make_model("(float[N, 32] x) => (float[N, 32] y) { y = MatMul(x, w) }",
                           {{"w", random_tensor({32, 32}, 1, 0.02, 1)}}),
                random_tensor({100, 32}, 2, 0.02, 1));
  EXPECT_GT(rig.sqnr({Format::kInt8}), 45);
}

TEST(Lower, ABiasSurvivesTinyWeightsAndDeadInputs) {
  graph::Model tiny = dense_model();
  tiny.graph.constants["w2"] = random_tensor({48, 16}, 1, 1e-9);
  EXPECT_GT(Rig(tiny, rows()).sqnr({Format::kInt8, Format::kInt8}), 60);

  graph::Model dead = dense_model();
  dead.graph.constants["b1"] = random_tensor({48}, 1, 1, -100);
  const Rig rig(dead, rows());
  EXPECT_GT(rig.sqnr({Format::kInt8, Format::kInt8}), 60);
  EXPECT_THAT(rig.context.warnings.all(), ElementsAre(HasSubstr("'r' is zero on every")));
}

TEST(Lower, AClipWhoseRangeExcludesZeroIsKept) {
  graph::Model model = dense_model();
  model.graph.nodes[1] = {"r", "Clip", {"h", "lo", "hi"}, {"r"}};
  model.graph.constants.insert({{"lo", scalar(0.5F)}, {"hi", scalar(1.5F)}});
  const Rig rig(model, rows());
  EXPECT_EQ(operator_counts(rig.lowered({Format::kInt8, Format::kInt8}))["Clip"], 1);
  EXPECT_GT(rig.sqnr({Format::kInt8, Format::kInt8}), 30);
}

TEST(Lower, ASharedWeightIsStoredOnce) {
  const Rig rig(make_model(R"((float[N, 32] x) => (float[N, 32] y) {
                    h = Gemm <transB = 1> (x, w)
                    y = Gemm(h, w) })",
                           {{"w", random_weight({32, 32})}}),
                rows());
  for (const Format format : {Format::kInt8, Format::kW8}) {
    EXPECT_LT(serialized_size(rig.lowered({format})), 2 * 32 * 32);
    EXPECT_GT(rig.sqnr({format}), 28);
  }
  EXPECT_EQ(integer_kernels(rig.lowered({Format::kInt8})), 2);
}

TEST(Lower, KeptNodesStayInFloat) {
  const Rig rig(residual_model(), images(), {.names = {"depth*"}, .operators = {"Add"}});
  const graph::Model lowered = rig.lowered(rig.model.space.uniform_plan(Format::kInt8));
  EXPECT_EQ(lowered.graph.constants.at("w2").bytes(),
            residual_model().graph.constants.at("w2").bytes());
  EXPECT_EQ(operator_counts(engine().optimized(lowered))["QLinearAdd"], 0);
  EXPECT_EQ(integer_kernels(lowered), 4);
}

TEST(SearchSpace, SaysWhyALayerCannotTakeAFormat) {
  const auto [network, space] = formats::analyse(
      make_model(R"((float[1, 4, 2, 2] x, bool flag) => (float[1, 4] y, float[1, 4] z) {
        up = ConvTranspose(x, w1)
        mean = GlobalAveragePool(up)
        head = Conv(mean, w2)
        y = Flatten(head)
        flat = Flatten(mean)
        z = If(flag) <then_branch = a () => (float[1, 4] p) { p = MatMul(flat, w3) },
                      else_branch = b () => (float[1, 4] p) { p = Neg(flat) }> })",
                 {{"w1", random_tensor({4, 4, 1, 1})},
                  {"w2", random_tensor({4, 4, 1, 1})},
                  {"w3", random_tensor({4, 4}, 1, 1e6)}}));
  std::vector<std::pair<std::string, std::string>> reasons;
  for (size_t i = 0; i < space.size(); ++i)
    reasons.emplace_back(network.layers[i].id, space.obstacle(i, Format::kInt8));
  EXPECT_THAT(reasons, ElementsAre(Pair("up", HasSubstr("no integer kernel")),
                                   Pair("head", HasSubstr("final scores")),
                                   Pair("z/then_branch/p", HasSubstr("inside a branch"))));
  EXPECT_FALSE(space.allows(2, Format::kW16));
}

TEST(Fusion, FindsALayerThatTheEngineRunsInFloat) {
  graph::Model model =
      make_model("(float[1, 8, 12, 12] x) => (float[1, 8, 12, 12] y) { y = ConvTranspose(x, w) }",
                 {{"w", random_weight({8, 8, 1, 1})}});
  const Rig rig(model, images());
  formats::Encodings encodings = rig.model.encodings;
  encodings.layers[0][Format::kInt8] =
      formats::placeholder_encoding(rig.network.layers[0], rig.network, Format::kInt8);
  encodings.params = {{"x", {}}, {"y", {}}};
  EXPECT_THAT(unfused_layers(rig.network, encodings, {Format::kInt8}, engine()), ElementsAre(0));
}

}  // namespace
}  // namespace onnxtune::test
