#include "tasks/fidelity.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/models.h"
#include "tasks/forecast.h"

namespace onnxtune::test {
namespace {

Scoring classifier(size_t classes) {
  return {
      .outputs = {{.channel_axis = 1, .channels = classes}}, .classifier = 0, .classes = classes};
}

Score compare(const std::vector<float>& reference, const std::vector<float>& actual,
              int64_t label = 0) {
  const Shape shape{1, std::ssize(reference)};
  return score(classifier(reference.size()), {Tensor(shape, reference)}, {Tensor(shape, actual)},
               std::span(&label, 1));
}

TEST(Score, MatchesAWorkedExample) {
  const Score result = compare({0.75, 0.25}, {0.4, 0.6});
  const Answer& answer = result.answers.at(0);
  EXPECT_FALSE(answer.agrees);
  EXPECT_TRUE(answer.float_correct && !answer.correct);
  EXPECT_NEAR(answer.divergence, 0.75 * std::log(0.75 / 0.4) + 0.25 * std::log(0.25 / 0.6), 1e-6);
  EXPECT_NEAR(answer.margin, std::log(3), 1e-6);
  EXPECT_NEAR(result.outputs[0].power.ratio(), 2 * 0.35 * 0.35 / 0.625, 1e-6);
  EXPECT_NEAR(result.outputs[0].cosine, 0.45 / std::sqrt(0.625 * 0.52), 1e-6);
}

TEST(Score, LogitsAndProbabilitiesGiveTheSameDivergence) {
  EXPECT_NEAR(compare({5 + std::log(3.0F), 5}, {1, 1}).answers[0].divergence,
              compare({0.75, 0.25}, {0.5, 0.5}).answers[0].divergence, 1e-6);
}

TEST(Score, NanNeverPasses) {
  const Scores scores(200, compare({2, 1}, {NAN, 1}));
  const Fidelity fidelity = measure_fidelity(scores, Labels::kPresent, 0.95);
  for (const Budget& budget : {Budget{.min_agreement = 0.1}, Budget{.max_accuracy_drop = 0.8},
                               Budget{.min_sqnr = 1}, Budget{.min_cosine = 0.1}}) {
    EXPECT_EQ(judge(fidelity, budget), Verdict::kFailed);
    EXPECT_GT(budget_use(scores, budget, 200), 1);
  }
}

TEST(Score, ARuinedSmallChannelIsNotHiddenByThePool) {
  const Scores scores(50, compare({640, 0.5}, {640, 0}));
  EXPECT_GT(to_db(tally(scores).worst_noise), 60);
  EXPECT_GT(budget_use(scores, {.min_sqnr = 30}, 50), 1);
}

Verdict verdict(size_t flips, size_t samples, const Budget& budget) {
  Scores scores(samples, compare({2, 1}, {2, 1.01}));
  std::fill_n(scores.begin(), flips, compare({2, 1}, {1, 2}));
  return judge(measure_fidelity(scores, Labels::kPresent, 0.95), budget);
}

TEST(Budget, HasFourVerdicts) {
  const Budget budget{.min_agreement = 0.98};
  EXPECT_EQ(verdict(0, 149, budget), Verdict::kCertified);
  EXPECT_EQ(verdict(0, 148, budget), Verdict::kInsufficient);
  EXPECT_EQ(verdict(8, 400, budget), Verdict::kEstimated);
  EXPECT_EQ(verdict(9, 400, budget), Verdict::kFailed);
  EXPECT_EQ(verdict(0, 400, {.min_agreement = 1}), Verdict::kInsufficient);
}

TEST(Budget, EveryLimitMustHold) {
  EXPECT_EQ(verdict(0, 400, {0.98, 0.01, 40, 0.9999}), Verdict::kCertified);
  EXPECT_EQ(verdict(0, 400, {0.98, 0.01, 50, 0.9999}), Verdict::kFailed);
  EXPECT_EQ(verdict(0, 400, {0.98, 0.01, 40, 0.999999}), Verdict::kFailed);
  EXPECT_EQ(verdict(5, 400, {.min_agreement = 0.9, .max_accuracy_drop = 0.01}), Verdict::kFailed);
  EXPECT_EQ(verdict(0, 29, {.min_sqnr = 30}), Verdict::kInsufficient);
}

TEST(Forecast, IsSettledOnlyWhenTheNoiseIsEvenAndIsAllThatCounts) {
  Scores scores(64, compare({2, 1}, {2, 1.01}));
  EXPECT_TRUE(is_settled(scores, {.min_sqnr = 30}));
  EXPECT_FALSE(is_settled(scores, {.min_agreement = 0.9, .min_sqnr = 30}));
  EXPECT_FALSE(is_settled(scores, {.min_sqnr = 30, .confidence = 0.95}));
  scores[5] = compare({2, 1}, {2, 1.05});
  EXPECT_FALSE(is_settled(scores, {.min_sqnr = 30}));
}

TEST(Forecast, LeavesRoomForBadLuckWithFlips) {
  Scores scores(400, compare({9, 1}, {9, 1}));
  std::fill_n(scores.begin(), 16, compare({9, 1}, {1, 9}));
  // At 4% of flips, one set of 400 samples in ten shows over 5.28%.
  EXPECT_NEAR(budget_use(scores, {.min_agreement = 0.9472}, 400), 1, 1e-6);
  EXPECT_NEAR(budget_use(scores, {.min_agreement = 0.95}, 4'000'000), 0.8, 0.01);
}

TEST(Forecast, GoesByTheCountWhenMarginsLieInAClump) {
  // Near ties that flip by a shift which is tiny beside every other margin.
  Scores scores(1000, compare({9, 1}, {9, 1}));
  std::fill_n(scores.begin(), 80, compare({1.001, 1}, {1, 1.001}));
  EXPECT_NEAR(expected_flip_rate(scores), 0.08, 0.02);
  // Many equal margins, which a shift nearly closes and never does.
  std::fill_n(scores.begin(), 250, compare({1.1, 1}, {1.02, 1}));
  EXPECT_LT(expected_flip_rate(scores), 0.005);
}

TEST(Forecast, IsCloserToTheTrueFlipRateThanCountingIs) {
  Random random(1);
  std::vector<Scores> splits(60);
  Scores all;
  for (Scores& scores : splits) {
    for (int i = 0; i < 240; ++i) {
      std::vector<float> logits(10);
      for (float& logit : logits) logit = static_cast<float>(3 * normal(random));
      std::vector<float> noisy = logits;
      for (float& logit : noisy) logit += static_cast<float>(0.06 * normal(random));
      all.push_back(scores.emplace_back(compare(logits, noisy)));
    }
  }
  const auto counted_rate = [](const Scores& scores) {
    return static_cast<double>(tally(scores).flips) / static_cast<double>(scores.size());
  };
  const double truth = counted_rate(all);
  double forecast_error = 0;
  double counting_error = 0;
  for (const Scores& scores : splits) {
    forecast_error += std::abs(expected_flip_rate(scores) - truth);
    counting_error += std::abs(counted_rate(scores) - truth);
  }
  EXPECT_LT(forecast_error, 0.6 * counting_error);
  EXPECT_NEAR(expected_flip_rate(all) / truth, 1, 0.2);
}

}  // namespace
}  // namespace onnxtune::test
