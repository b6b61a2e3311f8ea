#include "stats/spread.h"

#include <gmock/gmock.h>

namespace onnxtune::stats {
namespace {

TEST(Spread, MatchesAWorkedExample) {
  const std::vector<double> values{9, 4, 2, 5, 4, 7, 4, 5};
  const Spread spread = spread_of(values);
  EXPECT_THAT((std::vector{spread.min, spread.max, spread.mean, spread.deviation, spread.median}),
              testing::ElementsAre(2, 9, 5, 2, 4.5));
  EXPECT_THAT(middle_half(values), testing::ElementsAre(4, 4, 5, 5));
  EXPECT_THAT(middle_half({3, 1, 2}), testing::ElementsAre(1, 2, 3));
}

}  // namespace
}  // namespace onnxtune::stats
