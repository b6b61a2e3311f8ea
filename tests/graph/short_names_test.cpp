#include "graph/short_names.h"

#include <gtest/gtest.h>

#include "graph/save.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

/// Its input and output have the names that the first short ones would.
graph::Model with_names_of(size_t length, int64_t weights) {
  return make_model(text(R"((float[4] a, bool c) => (float[4] b) {{
      {0}1 = Gather(w, i)  {0}2 = Add(a, {0}1)
      b = If(c) <then_branch = g1 () => (float[4] {0}3) {{ {0}3 = Neg({0}2) }},
                 else_branch = g2 () => (float[4] {0}3) {{ {0}3 = Mul({0}2, a) }}> }})",
                         std::string(length, 'n')),
                    {{"w", random_tensor({weights})}, {"i", vector_tensor(Shape{0, 1, 2, 3})}});
}

TEST(ShortNames, KeepResultsTheInterfaceAndTheNodesAskedFor) {
  const graph::Model model = with_names_of(600, 4);
  const std::string kept = model.graph.nodes.front().name;
  const graph::Model shorter = with_short_names(model, {kept});
  EXPECT_LT(serialized_size(shorter), 1200U);
  EXPECT_EQ(shorter.graph.nodes.front().name, kept);
  EXPECT_EQ(value_names(shorter.graph.inputs), value_names(model.graph.inputs));
  EXPECT_EQ(shorter.graph.outputs.front().name, "b");
  for (const char branch : {'\0', '\1'}) {
    const Tensors feed{random_tensor({4}), Tensor(DataType::kBool, {}, Bytes::own({branch}))};
    EXPECT_EQ(run(shorter, feed)[0].bytes(), run(model, feed)[0].bytes());
  }
}

TEST(ShortNames, AreOnlyGivenWhereTheySaveMuch) {
  for (const graph::Model& model : {with_names_of(600, 200'000), with_names_of(20, 4)})
    EXPECT_EQ(serialize(with_short_names(model, {})), serialize(model));
}

}  // namespace
}  // namespace onnxtune::test
