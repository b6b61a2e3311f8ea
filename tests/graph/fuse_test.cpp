#include "graph/rewrite/fuse.h"

#include <gmock/gmock.h>

#include "graph/rewrite/fusion_rules.h"
#include "graph/rewrite/integer_passes.h"
#include "pipeline/float_model.h"
#include "support/rig.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(SymbolicShapes, FollowSizesThroughFlatteningAndBroadcasting) {
  const graph::Model model = make_model(R"((float[B, T, 6] x, float[C, U, 6] other) => (float[] y)
      <int64[2] rows = {-1, 6}, int64[1] zero = {0}, int64[1] two = {2}, int64[2] heads = {-1, 2}> {
    flat = Reshape(x, rows)  shape = Shape(x)  first = Slice(shape, zero, two)
    target = Concat<axis = 0>(first, heads)  split = Reshape(flat, target)
    sum = Add(x, other)  again = Add(x, sum)  y = Concat<axis = 1>(x, x) })");
  const graph::SymbolicShapes shapes(model.graph, model.opset(), nullptr);
  const graph::Sizes given = shapes.of("x").sizes();
  EXPECT_EQ(shapes.of("flat").sizes(), (graph::Sizes{given[0] * given[1], 6}));
  EXPECT_EQ(shapes.of("split").sizes(), (graph::Sizes{given[0], given[1], 3, 2}));
  EXPECT_EQ(shapes.of("y").sizes()[1], given[1] * 2);
  EXPECT_EQ(shapes.of("again").sizes(), shapes.of("sum").sizes());
  EXPECT_NE(shapes.of("sum").sizes()[0], given[0]);
}

TEST(SimplifyShapes, CopiesOnlyTheSizesThatStayInPlace) {
  const graph::Model model = make_model(R"((float[B, T, 6] x) => (float[] kept, float[] swapped)
      <int64[2] same = {0, 1}, int64[2] other = {1, 0}, int64[2] heads = {3, -1}> {
    shape = Shape(x)  a = Gather(shape, same)  b = Gather(shape, other)
    first = Concat<axis = 0>(a, heads)  second = Concat<axis = 0>(b, heads)
    kept = Reshape(x, first)  swapped = Reshape(x, second) })");
  graph::Model simple = model;
  graph::Rewriter::apply(simple, graph::simplify_shapes);
  const graph::Node& kept = *std::ranges::find(simple.graph.nodes, "kept", &graph::Node::name);
  EXPECT_THAT(elements<int64_t>(simple.graph.constants.at(kept.input(1))), ElementsAre(0, 0, 3, 2));
  const Tensors results = run(simple, {random_tensor({4, 5, 6})});
  EXPECT_EQ(results[0].shape(), (Shape{4, 5, 3, 2}));
  EXPECT_EQ(results[1].shape(), (Shape{5, 4, 3, 2}));
}

TEST(SymbolicShapes, TakeOnlyCachesThatGrowToBeAlike) {
  const graph::Model model = make_model(R"((float[B, 2, P, 4] past0, float[B, 2, P, 4] past1,
      float[B, 2, P, 4] past2, float[B, 2, T, 4] x) => (float[] a, float[] b, float[] window)
      <int64[1] from = {-3}, int64[1] to = {999}, int64[1] two = {2}> {
    a = Concat<axis = 2>(past0, x)  b = Concat<axis = 2>(past1, x)  c = Concat<axis = 2>(past2, x)
    window = Slice(c, from, to, two) })");
  const graph::SymbolicShapes shapes(model.graph, model.opset(), nullptr);
  EXPECT_EQ(shapes.of("a").sizes(), shapes.of("b").sizes());
  EXPECT_NE(shapes.of("a").sizes()[2], shapes.of("c").sizes()[2]);
}

TEST(SimplifyShapes, KeepsASizeOfZero) {
  graph::Model model = make_model(R"((float[2, 3, N] x) => (float[] y) <int64[1] six = {6}> {
    shape = Shape<start = 2>(x)  target = Concat<axis = 0>(six, shape)
    y = Reshape<allowzero = 1>(x, target) })",
                                  {}, 18);
  graph::Rewriter::apply(model, graph::simplify_shapes);
  EXPECT_EQ(run(model, {random_tensor({2, 3, 0})})[0].shape(), (Shape{6, 0}));
}

TEST(Fuse, LeavesKeysThatABatchOfQueriesMayShare) {
  for (const std::string batch : {"B", "C"}) {
    const graph::Model model =
        normalized(make_model(text(R"((float[B, T, 2, 4] q, float[{}, 2, S, 4] k) => (float[] y) {{
      q1 = Transpose<perm = [0, 2, 1, 3]>(q)  k1 = Transpose<perm = [0, 1, 3, 2]>(k)
      scores = MatMul(q1, k1)  shares = Softmax(scores)  mixed = MatMul(shares, k)
      y = Transpose<perm = [0, 2, 1, 3]>(mixed) }})",
                                   batch)));
    EXPECT_EQ(fuse(model, graph::all_fusions(), pipeline::evaluate_constants).applied.empty(),
              batch == "C");
  }
}

TEST(Fuse, KeepsGroupedAttentionWithACacheAndRowsThatSeeNothing) {
  const graph::Model model = normalized(make_model(
      R"((float[B, T, 16] q, float[B, T, 8] k, float[B, 2, P, 4] old, float[B, 1, T, A] mask)
      => (float[] y, float[] keys) <int64[4] heads = {0, 0, -1, 4}, int64[3] flat = {0, 0, -1},
      int64[4] order = {0, 0, 1, 1}, float half = {0.5}, float zero = {0}> {
    q1 = Reshape(q, heads)  q2 = Transpose<perm = [0, 2, 1, 3]>(q1)
    k1 = Reshape(k, heads)  k2 = Transpose<perm = [0, 2, 1, 3]>(k1)
    v0 = Neg(k)  v1 = Reshape(v0, heads)  v2 = Transpose<perm = [0, 2, 1, 3]>(v1)
    keys = Concat<axis = 2>(old, k2)  values = Concat<axis = 2>(old, v2)
    k3 = Gather<axis = 1>(keys, order)  v3 = Gather<axis = 1>(values, order)
    k4 = Transpose<perm = [0, 1, 3, 2]>(k3)  raw = MatMul(q2, k4)  scaled = Mul(raw, half)
    scores = Add(mask, scaled)  shares = Softmax(scores)  none = IsNaN(shares)
    safe = Where(none, zero, shares)  mixed = MatMul(safe, v3)
    joined = Transpose<perm = [0, 2, 1, 3]>(mixed)  y = Reshape(joined, flat) })"));
  const auto [fused, applied] = fuse(model, graph::all_fusions(), pipeline::evaluate_constants);
  EXPECT_THAT(applied, ElementsAre("attention"));
  EXPECT_THAT(operator_counts(fused), testing::Contains(Pair("MultiHeadAttention", 1)));
  const Tensor mask = edited(random_tensor({2, 1, 3, 8}), [](size_t at, float value) {
    return at < 8 || at % 5 == 0 ? -INFINITY : value;
  });
  const Tensors feed{random_tensor({2, 3, 16}), random_tensor({2, 3, 8}, 2),
                     random_tensor({2, 2, 5, 4}), mask};
  const Tensors expected = run(model, feed);
  const Tensors got = run(fused, feed);
  EXPECT_GT(sqnr_db(expected[0], got[0]), 100);
  EXPECT_EQ(expected[1].bytes(), got[1].bytes());
}

/// The nodes read x [B, T, 8]. A Softmax of that makes the model a transformer.
graph::Model block_of(const std::string& nodes, int opset = 13) {
  return normalized(make_model(text(R"((float[B, T, 8] x) => (float[] y, float[] other)
      <float half = {{0.5}}, float one = {{1}}, float two = {{2}}, float root = {{1.4142135}},
      float tiny = {{0.01}}> {{ s = Softmax(x)  {} }})",
                                    nodes),
                               {{"gain", random_tensor({8})}, {"offset", random_tensor({8}, 2)}},
                               opset));
}

void expect_fused(const graph::Model& model, const std::string& op, double least_db) {
  const graph::Model fused = fuse(model, graph::all_fusions(), pipeline::evaluate_constants).model;
  EXPECT_EQ(operator_counts(fused)[op], 1);
  const Tensors feed{random_tensor({2, 3, 8}, 7, 2)};
  for (const auto& [expected, got] : std::views::zip(run(model, feed), run(fused, feed)))
    EXPECT_GT(sqnr_db(expected, got), least_db);
}

TEST(Fuse, KnowsGeluByItsValues) {
  const std::string start = "other = Neg(s)  a = Div(x, root)  b = Erf(a)  c = Add(b, one)  ";
  for (const char* end : {"d = Mul(x, c)  y = Mul(d, half)", "d = Mul(half, x)  y = Mul(c, d)",
                          "d = Mul(c, half)  y = Mul(x, d)"})
    expect_fused(block_of(start + end), "FastGelu", 65);
  expect_fused(block_of("other = Neg(s)  y = Gelu(x)", 20), "FastGelu", 65);
  for (const char* end : {"y = Mul(x, c)", "d = Mul(s, c)  y = Mul(d, half)"})
    EXPECT_THAT(fuse(block_of(start + end), {"gelu"}, pipeline::evaluate_constants).applied,
                testing::IsEmpty());
}

TEST(Fuse, JoinsANormWithItsSkipAndKeepsTheSum) {
  const std::string start = "sum = Add(x, s)  other = Neg(sum)  ";
  const std::string root =
      "p = Pow(c, two)  v = ReduceMean<axes = [-1]>(p)  e = Add(v, tiny)  r = Sqrt(e)  ";
  expect_fused(block_of(start + "y = LayerNormalization<epsilon = 0.1>(sum, gain, offset)", 17),
               "SkipLayerNormalization", 100);
  expect_fused(block_of(start + "m = ReduceMean<axes = [-1]>(sum)  c = Sub(sum, m)  " + root +
                        "n = Div(c, r)  g = Mul(n, gain)  y = Add(g, offset)"),
               "SkipLayerNormalization", 100);
  expect_fused(block_of(start + "c = Identity(sum)  " + root +
                        "i = Div(one, r)  n = Mul(c, i)  y = Mul(gain, n)"),
               "SkipSimplifiedLayerNormalization", 100);
  // Two norms of one sum.
  expect_fused(block_of("sum = Add(x, s)  y = LayerNormalization(sum, gain)  other = "
                        "LayerNormalization(sum, offset)",
                        17),
               "SkipLayerNormalization", 100);
}

TEST(Fuse, JoinsIntegerProductsAndFoldsTheirScales) {
  const Tensor loud =
      edited(random_tensor({32}), [](size_t i, float) { return i == 3 ? 300.0F : 1.0F; });
  const Rig rig(
      make_model(R"((float[N, 32] x) => (float[N, 16] y, float[N, 8] k) {
      n = LayerNormalization(x, gain, offset)  q = MatMul(n, wq)  k = MatMul(n, wk)
      a = Add(bias, q)  y = Mul(a, scale) })",
                 {{"gain", loud},
                  {"offset", random_tensor({32}, 5)},
                  {"wq", edited(random_weight({32, 16}),
                                [](size_t i, float w) { return i / 16 == 3 ? w / 300 : w; })},
                  {"wk", edited(random_weight({32, 8}, 2),
                                [](size_t i, float w) { return i / 8 == 3 ? w / 300 : w; })},
                  {"bias", random_tensor({16}, 3)},
                  {"scale", random_tensor({16}, 4)}},
                 17),
      random_tensor({200, 32}));
  const graph::Model plain = rig.lowered({Format::kInt8Dynamic, Format::kInt8Dynamic});
  const graph::Model fused = finish_fusions(plain, {graph::kJoinedProducts});
  EXPECT_EQ(operator_counts(plain)["Mul"], 6);
  EXPECT_THAT(operator_counts(fused),
              testing::IsSupersetOf({Pair("MatMulInteger", 1), Pair("Mul", 2)}));
  const Tensors feed{random_tensor({5, 32}, 9)};
  for (const auto& [expected, got] : std::views::zip(run(plain, feed), run(fused, feed)))
    EXPECT_GT(sqnr_db(expected, got), 100);
}

TEST(Fuse, DoesNotCopyAWeightThatTwoBlocksShare) {
  const Rig rig(make_model(R"((float[N, 32] x) => (float[N, 32] y) {
      a = MatMul(x, q)  b = MatMul(x, k)  c = Mul(a, b)
      d = MatMul(c, q)  e = MatMul(c, k)  y = Add(d, e) })",
                           {{"q", random_weight({32, 32})}, {"k", random_weight({32, 32}, 2)}}),
                random_tensor({50, 32}));
  const graph::Model plain = rig.lowered({Format::kInt8Dynamic, Format::kInt8Dynamic});
  EXPECT_EQ(weight_bytes(finish_fusions(plain, {graph::kJoinedProducts})), weight_bytes(plain));
}

TEST(SimplifyShapes, UndoesTheFlatteningOfAnOldSoftmax) {
  for (const int axis : {2, 1}) {
    graph::Model model = make_model(text(R"((float[B, T, 6] x) => (float[] y) {{
      shape = Shape(x)  flat = Flatten<axis = {}>(x)  s = Softmax(flat)  y = Reshape(s, shape) }})",
                                         axis));
    const Tensors feed{random_tensor({2, 3, 6})};
    const Tensor expected = run(model, feed)[0];
    graph::Rewriter::apply(model, graph::simplify_shapes);
    EXPECT_EQ(operator_counts(model).contains("Flatten"), axis == 1);
    EXPECT_GT(sqnr_db(expected, run(model, feed)[0]), 100);
  }
}

}  // namespace
}  // namespace onnxtune::test
