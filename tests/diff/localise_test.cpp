#include "diff/localise.h"

#include <gtest/gtest.h>

#include <array>

#include "diff/mutants.h"
#include "exec/context.h"
#include "graph/rewrite/normalize.h"
#include "graph/save.h"
#include "support/rig.h"

namespace onnxtune::test {
namespace {

/// On made-up samples, in stock ONNX Runtime.
diffing::Localisation localised(const graph::Model& first, const graph::Model& second,
                                bool reduce = false) {
  exec::Context context({.jobs = 1});
  const std::array tidied{tidy(first, context.warnings), tidy(second, context.warnings)};
  std::vector<diffing::DiffModel> models;
  for (const graph::Model& model : tidied) {
    models.push_back(
        {.name = "model",
         .hash = fingerprint(model),
         .signature = engine::signature_of(model),
         .model = &model,
         .load = [&](const engine::Engine& on, int threads) { return on.load(model, threads); }});
  }
  const diffing::DiffEngine engine{"ort", "ort", engine::stock_engine()};
  const diffing::BridgedDataset samples({.samples = 3}, models, context.seed(), context.executor,
                                        context.warnings);
  const diffing::MatrixCell a = run_cell(models[0], 0, engine, samples, 1, context.executor);
  const diffing::MatrixCell b = run_cell(models[1], 1, engine, samples, 1, context.executor);
  ensure(a.ran() && b.ran(), "models that run");
  return localise(compare_cells(a, b, samples, {}, context.executor), samples, {.reduce = reduce},
                  context.executor);
}

std::string blamed(const graph::Model& first, const graph::Model& second) {
  const diffing::Localisation found = localised(first, second);
  EXPECT_EQ(found.problem, "");
  return found.divergence ? found.divergence->path : "nothing";
}

graph::Model chain(const std::string& nodes) {
  return make_model("(float[1, 8] x) => (float[?, ?] y) {" + nodes + "}",
                    {{"w", random_weight({8, 8}, 1)},
                     {"v", random_weight({8, 8}, 2)},
                     {"u", random_weight({8, 8}, 3)},
                     {"bias", random_tensor({8})},
                     {"four", scalar(4.0F)},
                     {"zero", scalar(0.0F)}});
}

TEST(Localise, NamesEachMutatedNode) {
  exec::Context context;
  const graph::Model model = tidy(residual_model(), context.warnings);
  size_t named = 0;
  diffing::make_mutants(model, Tensors{random_tensor({1, 8, 12, 12})}, {.count = 16},
                        context.seed(), context.executor.deadline(),
                        [&](const diffing::Mutant& mutant) {
                          const diffing::Localisation found = localised(model, mutant.model);
                          if (!found.divergence) return;
                          EXPECT_EQ(found.divergence->node, mutant.node) << mutant.description;
                          ++named;
                        });
  EXPECT_GE(named, 14);
}

TEST(Localise, NamesANodeThatIsMissingOrReplaced) {
  const graph::Model model = chain("a = MatMul(x, w)  r = Relu(a)  y = MatMul(r, v)");
  EXPECT_EQ(blamed(model, chain("p = MatMul(x, w)  y = MatMul(p, v)")), "r");
  EXPECT_EQ(blamed(model, chain("p = MatMul(x, w)  q = Neg(p)  y = MatMul(q, v)")), "r");
  EXPECT_EQ(blamed(model, chain("p = MatMul(x, w)  q = Relu(p)  s = MatMul(q, v)  y = Abs(s)")),
            "y");
}

TEST(Localise, NamesANodeThatReadsOtherTensors) {
  const std::string branches = "a = MatMul(x, w)  b = Tanh(a)  c = MatMul(x, v)  d = Tanh(c) ";
  EXPECT_EQ(blamed(chain(branches + "y = Concat<axis = 1>(b, d)"),
                   chain(branches + "y = Concat<axis = 1>(d, b)")),
            "y");
  EXPECT_EQ(blamed(chain(branches + "y = Sub(b, d)"), chain(branches + "y = Sub(d, b)")), "y");
  EXPECT_EQ(blamed(chain(branches + "y = Add(b, d)"), chain(branches + "y = Add(d, b)")),
            "nothing");
}

TEST(Localise, SeesThroughRewritesToTheFaultAfterThem) {
  const graph::Model model =
      chain("a = MatMul(x, w)  b = Add(a, bias)  r = Relu(b)  c = MatMul(r, v)  y = Tanh(c)");
  const std::string fused = "b = Gemm(x, w, bias)  r = Relu(b)  c = MatMul(r, v) ";
  const std::string scaled =
      "W = Mul(w, four)  B = Mul(bias, four)  V = Div(v, four)  a = MatMul(x, W)  b = Add(a, B) "
      "r = Relu(b)  c = MatMul(r, V) ";
  for (const std::string& rewritten : {fused, scaled}) {
    EXPECT_EQ(blamed(model, chain(rewritten + "y = Tanh(c)")), "nothing");
    EXPECT_EQ(blamed(model, chain(rewritten + "y = Erf(c)")), "y");
  }
}

TEST(Localise, ComparesEachLayerOfAnEqualisedModel) {
  const Rig rig(uneven_model(), random_tensor({120, 8, 12, 12}));
  const graph::Model& model = rig.network.model;
  for (const Format first : {Format::kInt8, Format::kFp32}) {
    const graph::Model int8 = rig.lowered({first, Format::kInt8, Format::kInt8});
    for (const diffing::Localisation& found : {localised(model, int8), localised(int8, model)}) {
      EXPECT_GE(found.layers.size(), 5);
      for (const diffing::ComparedLayer& layer : found.layers) {
        EXPECT_LT(layer.errors[0].own.ratio(), 0.005) << layer.name;
        EXPECT_LT(layer.definition.weights.value_or(tasks::Difference()).ratio(), 0.005);
      }
    }
  }
}

TEST(Localise, NamesBothSidesOfGainsThatDoNotMatch) {
  const Rig rig(uneven_model(), random_tensor({120, 8, 12, 12}));
  graph::Model int8 = rig.lowered(rig.model.space.uniform_plan(Format::kInt8));
  Tensor& scales = int8.graph.constants.at("wb.s");
  scales = edited(scales, [](size_t i, float scale) { return i % 2 == 0 ? scale : 1.3F * scale; });
  const diffing::Localisation found = localised(rig.network.model, int8);
  EXPECT_TRUE(std::ranges::find(found.layers, "b", &diffing::ComparedLayer::name)->at_fault);
  EXPECT_TRUE(found.divergence.value_or(diffing::Divergence()).cause.contains("'b'"));
}

TEST(Localise, BlamesNoLayerOfASmallModelThatIsAllRounded) {
  const Rig rig(chain("a = MatMul(x, w)  b = MatMul(a, v)  y = MatMul(b, u)"),
                random_tensor({200, 8}));
  EXPECT_EQ(blamed(rig.network.model, rig.lowered(rig.model.space.uniform_plan(Format::kW8))),
            "nothing");
}

TEST(Localise, TellsGainsThatCancelFromThoseThatDoNot) {
  const graph::Model model = uneven_model();
  const auto with = [](graph::Model other, const std::string& name, size_t period, size_t width,
                       float gain) {
    Tensor& weight = other.graph.constants.at(name);
    weight = edited(weight, [=](size_t i, float x) { return i % period < width ? gain * x : x; });
    return other;
  };
  // The first channel of `b` is the first input of the last Conv's second group.
  const graph::Model louder = with(model, "wb", SIZE_MAX, 72, 1.5F);
  EXPECT_EQ(blamed(model, louder), "b");
  graph::Model undone = louder;
  undone.graph.constants["wc"] = edited(model.graph.constants.at("wc"), [](size_t i, float x) {
    return i >= 64 && i % 8 == 0 ? x / 1.5F : x;
  });
  EXPECT_EQ(blamed(model, with(undone, "bc", SIZE_MAX, 1, 1.1F)), "y");
  EXPECT_EQ(blamed(model, with(undone, "wa", 8, 1, 1.1F)), "a");
}

TEST(Localise, SeparatesOwnErrorFromInherited) {
  const diffing::Localisation found =
      localised(chain("a = MatMul(x, w)  b = Tanh(a)  y = MatMul(b, v)"),
                chain("a = MatMul(x, u)  b = Tanh(a)  y = MatMul(b, v)"), true);
  ASSERT_EQ(found.layers.size(), 3);
  EXPECT_GT(found.layers[0].errors[0].own.ratio(), 0.1);
  EXPECT_EQ(found.layers[0].errors[0].inherited.ratio(), 0);
  EXPECT_EQ(found.layers[2].errors[0].own.ratio(), 0);
  EXPECT_EQ(found.layers[2].errors[0].inherited.sum, found.layers[2].errors[0].total.sum);
  EXPECT_EQ(found.reduction.value_or(diffing::Reduction()).operations,
            std::vector<std::string>{"a"});
}

TEST(Localise, LooksInsideBranchesAndLoops) {
  const auto branching = [](const std::string& op) {
    return chain(
        "s = Abs(x)  m = ReduceSum<keepdims = 0>(s)  c = Greater(m, zero)  y = If(c)<"
        "then_branch = g1 () => (float[?, ?] t) { a = MatMul(x, w)  t = " +
        op +
        "(a) },"
        "else_branch = g2 () => (float[?, ?] e) { e = Neg(x) }>");
  };
  EXPECT_EQ(blamed(branching("Tanh"), branching("Erf")), "y/then_branch/t");
  const auto looping = [](const std::string& op) {
    return chain(
        "n = Constant<value = int64 {3}>()  y = Loop(n, , x)<body = g (int64 i, bool go, "
        "float[1, 8] h) => (bool on, float[1, 8] t) { on = Identity(go)  a = MatMul(h, w)  t = " +
        op + "(a) }>");
  };
  EXPECT_EQ(blamed(looping("Tanh"), looping("Erf")), "y/body/t");
}

}  // namespace
}  // namespace onnxtune::test
