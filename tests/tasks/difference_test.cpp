#include "tasks/difference.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/indices.h"
#include "stats/intervals.h"
#include "stats/ranking.h"
#include "stats/spread.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

TEST(Difference, GivesTheMeanDeviationAndMaximumOfTheAbsoluteGap) {
  const tasks::Difference found = tasks::difference_of(vector_tensor<float>({1, 2, 3, 4}),
                                                       vector_tensor<int32_t>({1, 0, 5, 8}));
  EXPECT_DOUBLE_EQ(found.mean(), 2);
  EXPECT_DOUBLE_EQ(found.deviation(), std::sqrt(2));
  EXPECT_DOUBLE_EQ(found.largest, 4);
  EXPECT_DOUBLE_EQ(found.ratio(), 24.0 / 30);
}

TEST(Difference, IsTheSameInBlocksAsOneByOne) {
  for (const double scale : {1e-25, 1.0, 1e25}) {
    const Tensor a = random_tensor({5000}, 1, scale);
    const Tensor b = random_tensor({5000}, 2, scale);
    const tasks::Difference quick = tasks::difference_of(a, b);
    const tasks::Difference exact = tasks::difference_of(convert(a, DataType::kDouble), b);
    EXPECT_NEAR(quick.ratio() / exact.ratio(), 1, 1e-5) << scale;
    EXPECT_NEAR(quick.deviation() / exact.deviation(), 1, 1e-5) << scale;
    EXPECT_NEAR(quick.largest / exact.largest, 1, 1e-6) << scale;
  }
}

TEST(Difference, CountsANanOnOneSideAndNotOnBoth) {
  const Tensor plain = random_tensor({3000});
  const Tensor odd = edited(plain, [](size_t i, float value) { return i == 7 ? NAN : value; });
  EXPECT_EQ(tasks::difference_of(odd, odd).ratio(), 0);
  EXPECT_EQ(tasks::difference_of(plain, odd).breaks, 1);
  EXPECT_GT(tasks::difference_of(odd, plain).ratio(), 1e9);
  EXPECT_GT(tasks::difference_of(plain, plain.reshaped({2, 1500})).ratio(), 1e9);
}

TEST(Difference, IsNotDrownedByAMask) {
  EXPECT_DOUBLE_EQ(
      tasks::difference_of(vector_tensor<float>({-3e38F, 2}), vector_tensor<float>({-3e38F, 3}))
          .ratio(),
      0.25);
}

TEST(Ranking, OverlapsMatchAWorkedExample) {
  const std::vector<size_t> first{1, 2, 3};
  const std::vector<size_t> second{2, 1, 4};
  EXPECT_DOUBLE_EQ(stats::jaccard(first, second), 0.5);
  // The prefixes share 0/1, 2/2 and 2/3: 0.1 * (0 + 0.9 + 0.81 * 2/3) + 0.729 * 2/3.
  EXPECT_NEAR(stats::rank_biased_overlap(first, second, 0.9), 0.63, 1e-12);
  EXPECT_NEAR(stats::rank_biased_overlap(first, first, 0.9), 1, 1e-12);
}

TEST(Intervals, OfAMedianFollowTheSignTest) {
  std::vector<double> values(std::from_range, indices(20));
  // Of 20, at most 5 fall below the median with a chance of 2.1%, and at most 6 with 5.8%.
  const stats::Interval found = stats::median_interval(values, 0.95);
  EXPECT_EQ(std::tuple(found.low, found.estimate, found.high), std::tuple(5, 9.5, 14));
  EXPECT_EQ(stats::median_interval({3, 1}, 0.95).low, 1);
}

TEST(Spread, EffectSizeIsCohensD) {
  EXPECT_NEAR(stats::effect_size({1, 2, 3}, {4, 6}).value_or(0), 3 / std::sqrt(4.0 / 3), 1e-12);
  EXPECT_FALSE(stats::effect_size({1, 1}, {2}));
  EXPECT_FALSE(stats::effect_size({1, 2}, {}));
}

}  // namespace
}  // namespace onnxtune::test
