#include "graph/rewrite/normalize.h"

#include <gmock/gmock.h>

#include "graph/libonnx.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

/// Normalises, and checks that the result is valid ONNX with the same outputs.
graph::Model same_results(const graph::Model& model, const Tensors& feed) {
  graph::Model result = normalized(model);
  check_conformance(result);
  const Tensors expected = run(model, feed);
  const Tensors actual = run(result, feed);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_GT(sqnr_db(expected[i], actual[i]), 100);
  return result;
}

Constants with_norm(Constants constants, int64_t channels) {
  constants.insert({{"gain", random_tensor({channels}, 11)},
                    {"shift", random_tensor({channels}, 12)},
                    {"mean", random_tensor({channels}, 13)},
                    {"variance", random_tensor({channels}, 14, 0.1, 1)}});
  return constants;
}

TEST(Normalize, FoldsBatchNormIntoEachKindOfLayer) {
  struct Case {
    std::string layer;
    Shape input;
    Shape weight;
  };
  for (const auto& [layer, input, weight] :
       {Case{"Conv <group = 2>", {1, 4, 5, 5}, {6, 2, 3, 3}},
        Case{"ConvTranspose <group = 2>", {1, 4, 5, 5}, {4, 3, 3, 3}}, Case{"Gemm", {3, 4}, {4, 6}},
        Case{"Gemm <transB = 1, alpha = 2.0, beta = 0.5>", {3, 4}, {6, 4}}}) {
    SCOPED_TRACE(layer);
    const graph::Model model =
        make_model(text("(float{} x) => (float{} y) {{ c = {} (x, w, b) y = BatchNormalization(c, "
                        "gain, shift, mean, variance) }}",
                        to_string(input), input.size() == 2 ? "[?, ?]" : "[?, ?, ?, ?]", layer),
                   with_norm({{"w", random_tensor(weight)}, {"b", random_tensor({6})}}, 6));
    EXPECT_EQ(same_results(model, {random_tensor(input)}).graph.nodes.size(), 1U);
  }
}

TEST(Normalize, KeepsBatchNormWhenItsInputOrWeightIsShared) {
  for (const char* other : {"z = Relu(c)", "z = Conv(x, w)"}) {
    const graph::Model model = make_model(
        text(
            "(float[1, 2, 3, 3] x) => (float[1, 2, 3, 3] y, float[1, 2, 3, 3] z) {{ c = Conv(x, w) "
            "y = BatchNormalization(c, gain, shift, mean, variance) {} }}",
            other),
        with_norm({{"w", random_tensor({2, 2, 1, 1})}}, 2));
    EXPECT_EQ(
        operator_counts(same_results(model, {random_tensor({1, 2, 3, 3})}))["BatchNormalization"],
        1);
  }
}

graph::Model focus_model(const std::string& stem, const std::string& attributes) {
  return make_model(text(R"((float[2, 3, 8, 12] x) => (float[?, ?, ?, ?] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] last = {{-1}},
         int64[1] end = {{9223372036854775807}}, int64[1] six = {{6}}> {{
          {} y = Conv {} (s, w) }})",
                         stem, attributes),
                    {{"w", random_tensor({4, 12, 3, 2})}});
}

std::string sliced(const std::string& end, const std::string& order) {
  return text(R"(even = Slice(x, zero, {0}, two, two) odd = Slice(x, one, {0}, two, two)
      a = Slice(even, zero, end, last, two) b = Slice(odd, zero, end, last, two)
      c = Slice(even, one, end, last, two) d = Slice(odd, one, end, last, two)
      s = Concat <axis = 1> ({1}))",
              end, order);
}

TEST(Normalize, FoldsSpaceToDepthIntoTheConvAfterIt) {
  for (const std::string& stem : {sliced("end", "a, b, c, d"), sliced("end", "d, a, c, b"),
                                  std::string("s = SpaceToDepth <blocksize = 2> (x)")}) {
    for (const char* attributes : {"", "<pads = [1, 0, 2, 1], strides = [1, 2]>"}) {
      const graph::Model folded =
          same_results(focus_model(stem, attributes), {random_tensor({2, 3, 8, 12})});
      EXPECT_THAT(operator_counts(folded), ElementsAre(Pair("Conv", 1))) << stem << attributes;
    }
  }
}

TEST(Normalize, KeepsSlicesThatAreNoSpaceToDepth) {
  for (const graph::Model& model :
       {focus_model(sliced("six", "a, b, c, d"), ""), focus_model(sliced("end", "a, b, c, a"), ""),
        focus_model(sliced("end", "a, b, c, d"), "<dilations = [1, 2]>")})
    EXPECT_EQ(operator_counts(same_results(model, {random_tensor({2, 3, 8, 12})}))["Concat"], 1);
}

TEST(Normalize, RepeatsHeadsWithOneGatherUnlessTheyAreMixed) {
  for (const auto& [axis, expands] : {std::pair(2, 0), {1, 1}}) {
    const graph::Model model = make_model(text(R"((float[B, 2, T, 4] x) => (float[?, ?, ?, ?] y)
          <int64[1] axis = {{{}}}, int64[5] times = {{1, {}, {}, 1, 1}}, int64[4] more = {{1, 3, 1, 1}}> {{
            k = Neg(x)  sizes = Shape(k)  u = Unsqueeze(k, axis)  e = Expand(u, times)
            wanted = Mul(sizes, more)  r = Reshape(e, wanted)  y = Softmax(r) }})",
                                               axis, axis == 1 ? 3 : 1, axis == 2 ? 3 : 1),
                                          {});
    EXPECT_EQ(operator_counts(same_results(model, {random_tensor({5, 2, 7, 4})}))["Expand"],
              expands);
  }
}

TEST(Normalize, ConvertsOldOperatorsAndNotJustTheNumber) {
  for (const char* mode : {"nearest", "linear"}) {
    const graph::Model model = make_model(
        text(
            R"((float[1, 2, 4, 4] x) => (float[1, 2, ?, ?] y) <float[4] scales = {{1, 1, 3, 1.5}}> {{
          c = Clip <min = -1.0, max = 0.5> (x)
          u = Upsample <mode = "{}"> (c, scales)
          y = Softmax <axis = 1> (u) }})",
            mode),
        {}, 9);
    EXPECT_EQ(same_results(model, {random_tensor({1, 2, 4, 4})}).opset(), 13);
  }
}

TEST(Normalize, KeepsRulesThatTheConverterForgets) {
  const graph::Model model = make_model(
      R"((float[1, 2, 7, 7] x) => (float[1, 2, ?, ?] y, float[1, 2, 7, 7] z) <float[4] scales = {1, 1, 0.6, 0.4}> {
          y = Resize(x, scales)
          z = Hardmax <axis = 1> (x) })",
      {}, 10);
  EXPECT_EQ(same_results(model, {random_tensor({1, 2, 7, 7})}).opset(), 13);
}

TEST(Normalize, LeavesANewerOpsetAlone) {
  EXPECT_EQ(normalized(make_model("(float[2] x) => (float[2] y) { y = Relu(x) }", {}, 21)).opset(),
            21);
}

TEST(Normalize, FindsWeightsBehindConstantsFunctionsAndNoOps) {
  const graph::Model model = make_model(R"((float[1, 2] x) => (float[1, 2] y) {
        k = Constant <value = float[2, 2] {1, 2, 3, 4}> ()
        same = Identity(k)
        w = Transpose(same)
        d = Dropout(x)
        y = local.Dense(d, w) }
      <domain: "local", opset_import: ["": 13]> Dense (a, b) => (c) { c = MatMul(a, b) })");
  const graph::Model result = same_results(model, {random_tensor({1, 2})});
  EXPECT_THAT(operator_counts(result), ElementsAre(Pair("MatMul", 1)));
  EXPECT_THAT(elements(result.graph.constants.at("w")), ElementsAre(1, 3, 2, 4));
}

TEST(Normalize, DoesNotFoldWhatWouldGrowTheFile) {
  const graph::Model model = make_model(R"((float[64, 64] x) => (float[64, 64] y) {
        t = Transpose(w)
        h = MatMul(x, w)
        y = MatMul(h, t) })",
                                        {{"w", random_tensor({64, 64})}});
  EXPECT_EQ(same_results(model, {random_tensor({64, 64})}).graph.constants.size(), 1U);
}

TEST(Normalize, KeepsWhatBranchesReadFromOutside) {
  const graph::Model model = make_model(R"((float[2] x, bool flag) => (float[2] y) {
        y = If(flag) <then_branch = a () => (float[2] p) { p = Mul(same, w) },
                      else_branch = b () => (float[2] p) { p = Neg(same) }>
        same = Identity(x) })",
                                        {{"w", random_tensor({2})}});
  const Tensor yes = convert(scalar(1.0F), DataType::kBool);
  EXPECT_EQ(same_results(model, {random_tensor({2}), yes}).graph.nodes.back().op, "If");
}

TEST(Tidy, NamesNodesAndFixesWeightsThatAreInputs) {
  graph::Model model = dense_model();
  model.graph.inputs.push_back({.name = "w1", .type = DataType::kFloat});
  model.graph.nodes[0].name = model.graph.nodes[1].name = "twin";
  model.graph.nodes[2].name.clear();
  exec::Warnings warnings;
  const graph::Graph graph = tidy(model, warnings).graph;
  EXPECT_EQ(graph.inputs.size(), 1U);
  EXPECT_THAT((std::vector{graph.nodes[0].name, graph.nodes[1].name, graph.nodes[2].name}),
              ElementsAre("twin", "twin_1", "Gemm_2"));
  EXPECT_THAT(warnings.all(), ElementsAre(HasSubstr("now fixed"), HasSubstr("(twin)")));
}

TEST(Tidy, NamesWhatIsMalformed) {
  const auto problem = [](const std::string& nodes) {
    return refusal([&] { normalized(make_model("(float[2] x) => (float[2] y) {" + nodes + "}")); });
  };
  EXPECT_THAT(problem("y = Add(a, a) a = Add(x, a)"), HasSubstr("cycle through node 'a'"));
  EXPECT_THAT(problem("y = Relu(ghost)"), HasSubstr("'ghost', which nothing defines"));
  EXPECT_THAT(problem("y = Relu(x) y = Neg(x)"), HasSubstr("'y' is defined twice"));
  EXPECT_THAT(problem("z = Relu(x)"), HasSubstr("the output 'y'"));
}

}  // namespace
}  // namespace onnxtune::test
