#include "quant/equalisation.h"

#include <gmock/gmock.h>

#include "formats/fusion.h"
#include "support/rig.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

Tensor equalised_images() { return random_tensor({120, 8, 12, 12}); }

TEST(Equalisation, GoesThroughPoolsAndJoinsToGroupedReaders) {
  const Rig rig(uneven_model(), equalised_images());
  EXPECT_THAT(rig.model.encodings.gains, ElementsAre(Key("j"), Key("p"), Key("ra"), Key("rb")));
  // Without gains, the quiet channels that the last layer listens to leave 24 dB.
  EXPECT_GT(rig.sqnr(rig.model.space.uniform_plan(Format::kInt8)), 31);
}

TEST(Equalisation, AddsNoNodeInsideARegion) {
  const Rig rig(uneven_model(), equalised_images());
  auto running =
      operator_counts(engine().optimized(rig.lowered(rig.model.space.uniform_plan(Format::kInt8))));
  EXPECT_EQ(running["QLinearConv"], 3);
  EXPECT_EQ(running["QuantizeLinear"], 1);
  EXPECT_EQ(running["Mul"], 0);
}

TEST(Equalisation, EveryMixOfFormatsKeepsItsValuesAndKernels) {
  const Rig rig(uneven_model(), equalised_images());
  const std::vector<std::string> names{"ra", "rb", "j", "p", "y"};
  const Tensors feed = rig.data.feed(0);
  const Tensors expected = run(expose(rig.network.model, names), feed);
  const std::array formats{Format::kFp32, Format::kInt8, Format::kW10, Format::kFp16};
  for (const auto [a, b, c] : std::views::cartesian_product(formats, formats, formats)) {
    const quant::Plan plan{a, b, c};
    SCOPED_TRACE(text("{} {} {}", to_string(a), to_string(b), to_string(c)));
    EXPECT_GT(rig.sqnr(plan), 30);
    EXPECT_THAT(unfused_layers(rig.network, rig.model.encodings, plan, engine()), IsEmpty());
    if (std::ranges::contains(plan, Format::kFp16)) continue;
    const Tensors inner = run(lower_exposing(rig.network, rig.model.encodings, plan, names), feed);
    for (size_t i = 0; i < names.size(); ++i) EXPECT_GT(sqnr_db(expected[i], inner[i]), 28) << i;
  }
}

TEST(Equalisation, LeavesATensorThatAnythingElseReads) {
  for (const char* tail :
       {"g = Sigmoid(p)  y = Conv<group = 2>(g, wc)", "c = Conv<group = 2>(p, wc)  y = Add(c, p)",
        "k = Clip(p, zero, six)  y = Conv<group = 2>(k, wc)"}) {
    EXPECT_THAT(Rig(uneven_model(tail), equalised_images()).model.encodings.gains, IsEmpty())
        << tail;
  }
}

TEST(Equalisation, LeavesChannelsThatAreAlike) {
  const graph::Model even = make_model(
      "(float[1, 8, 12, 12] x) => (float[1, 8, 12, 12] y) {"
      "a = Conv(x, wa)  r = Relu(a)  y = Conv(r, wb) }",
      {{"wa", random_weight({8, 8, 1, 1}, 1)}, {"wb", random_weight({8, 8, 1, 1}, 2)}});
  EXPECT_THAT(Rig(even, equalised_images()).model.encodings.gains, IsEmpty());
}

}  // namespace
}  // namespace onnxtune::test
