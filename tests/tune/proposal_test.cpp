#include <gmock/gmock.h>

#include <cmath>

#include "eval/probes.h"
#include "support/property.h"
#include "support/rig.h"
#include "tune/fallback.h"
#include "tune/front.h"
#include "tune/points.h"
#include "tune/sensitivity.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;

TEST(Knapsack, MatchesTryingEveryPlan) {
  expect_property([] {
    std::vector<std::vector<tuning::Choice>> layers(draw(1, 5));
    std::vector<tuning::Proposal> all(1);
    for (std::vector<tuning::Choice>& choices : layers) {
      std::vector<tuning::Proposal> longer;
      for (const Format format : {Format::kFp32, Format::kW8, Format::kW16}) {
        const tuning::Choice choice = choices.emplace_back(format, draw(1, 50), draw(0, 50));
        for (const tuning::Proposal& proposal : all)
          longer.push_back({{}, proposal.cost + choice.bytes, proposal.error + choice.error});
      }
      all = longer;
    }
    const tuning::Front expected = make_front(all);
    const tuning::Front actual = solve_knapsack(layers);
    RC_ASSERT(actual.size() == expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      double bytes = 0;
      for (size_t layer = 0; layer < layers.size(); ++layer) {
        bytes +=
            std::ranges::find(layers[layer], actual[i].plan[layer], &tuning::Choice::format)->bytes;
      }
      RC_ASSERT(bytes == expected[i].cost);
      RC_ASSERT(actual[i].error == expected[i].error);
    }
  });
}

TEST(Front, ReachesEachTargetInFewMeasurementsEvenWithAWrongPower) {
  tuning::Front front;
  for (int i = 0; i < 500; ++i) front.push_back({{}, 1000.0 - i, 1e-6 * std::pow(1.03, i)});
  std::vector<double> uses;
  search_front(front, tuning::kTargets, 0.5, INFINITY, [&](size_t proposal, double) {
    return uses.emplace_back(20 * std::pow(front[proposal].error, 0.6));
  });
  EXPECT_LE(uses.size(), 8U);
  for (const double target : tuning::kTargets) {
    EXPECT_THAT(uses,
                testing::Contains(testing::AllOf(testing::Le(target), testing::Ge(0.6 * target))));
  }
}

tuning::Point point(tuning::Origin origin, size_t bytes, double use, double latency) {
  return {.plan = {origin == tuning::Origin::kSpeedFront ? Format::kInt8 : Format::kW8},
          .origin = origin,
          .bytes = bytes,
          .error = use * use,
          .budget_use = use,
          .latency = eval::Latency{latency, latency - 0.01, latency + 0.01}};
}

TEST(Front, GivesEachPickItsShortList) {
  const std::vector points{point(tuning::Origin::kFloat, 1000, 0, 1),
                           point(tuning::Origin::kSizeFront, 500, 0.05, 0.99),
                           point(tuning::Origin::kSizeFront, 300, 0.6, 1),
                           point(tuning::Origin::kSizeFront, 250, 1.2, 1),
                           point(tuning::Origin::kSpeedFront, 320, 0.4, 0.8),
                           point(tuning::Origin::kSpeedFront, 290, 0.88, 0.7),
                           point(tuning::Origin::kSizeFront, 600, 0.08, 0.98)};
  EXPECT_THAT(on_front(points), ElementsAre(true, true, true, true, true, true, false));
  EXPECT_THAT(short_list(points, Pick::kSmallest), ElementsAre(1, 2));
  EXPECT_THAT(short_list(points, Pick::kFastest), ElementsAre(4, 5));
  EXPECT_THAT(short_list(points, Pick::kBalanced), ElementsAre(1, 4));
  EXPECT_THAT(short_list(std::span(points).first(4), Pick::kFastest), ElementsAre());
}

TEST(Sensitivity, PredictsTheErrorOfWholePlans) {
  const Rig rig(residual_model(), random_tensor({400, 8, 12, 12}));
  const tasks::Metric& noise = tasks::Metrics::at(tasks::MetricId::kNoise);
  const tuning::Sensitivity sensitivity =
      tuning::measure_sensitivity(rig.model, rig.evaluator, noise);
  for (const Format format : {Format::kInt8, Format::kW8}) {
    const quant::Plan plan = rig.model.space.uniform_plan(format);
    const tasks::Scores measured =
        rig.evaluator.score(rig.evaluator.candidate(rig.lowered(plan)), rig.data.splits().search);
    EXPECT_NEAR(stats::to_db(sensitivity.predict(rig.network, plan)),
                stats::to_db(eval::summarise(measured, noise).error), 3);
  }
}

TEST(Fallback, RescuesOnlyTheLayerWithAnOutlierChannel) {
  const Tensor gain =
      edited(random_tensor({32}), [](size_t i, float) { return i == 0 ? 500.0F : 1.0F; });
  const Tensor undo =
      edited(random_weight({32, 32}, 2), [](size_t i, float v) { return i < 32 ? v / 500 : v; });
  const Rig rig(make_model(R"((float[N, 32] x) => (float[N, 32] y) {
                    a = MatMul(x, w1)
                    loud = Mul(a, gain)
                    b = MatMul(loud, w2)
                    y = MatMul(b, w3) })",
                           {{"w1", random_weight({32, 32}, 1)},
                            {"gain", gain},
                            {"w2", undo},
                            {"w3", random_weight({32, 32}, 3)}}),
                random_tensor({400, 32}));
  tuning::Conversion conversion = tuning::convert_all(rig.model, Format::kInt8);
  EXPECT_LT(rig.sqnr(conversion.plan), 10);
  rescue(conversion, rig.model, rig.evaluator, rig.data.splits().search, /*made_up=*/false);
  EXPECT_THAT(conversion.plan,
              ElementsAre(Format::kInt8, testing::Ne(Format::kInt8), Format::kInt8));
  EXPECT_THAT(conversion.fallbacks, ElementsAre(testing::Field(&tuning::Fallback::layer, 1)));
  EXPECT_GT(rig.sqnr(conversion.plan), 25);
}

}  // namespace
}  // namespace onnxtune::test
