
#include <gmock/gmock.h>

#include <cmath>

#include "support/files.h"
#include "support/models.h"
#include "support/scores.h"
#include "tasks/signals.h"

namespace onnxtune::test {
namespace {

TEST(Score, MatchesAWorkedExample) {
  const tasks::Score result = score_row({0.75, 0.25}, {0.4, 0.6});
  const tasks::Answer& answer = answers_of(result)[0];
  EXPECT_FALSE(answer.agrees());
  EXPECT_TRUE(answer.label == answer.float_class && answer.label != answer.top_class);
  EXPECT_NEAR(answer.divergence, 0.75 * std::log(0.75 / 0.4) + 0.25 * std::log(0.25 / 0.6), 1e-6);
  EXPECT_NEAR(answer.margin, std::log(3), 1e-6);
  EXPECT_NEAR(signals_of(result)[0].power.ratio(), 2 * 0.35 * 0.35 / 0.625, 1e-6);
  EXPECT_NEAR(signals_of(result)[0].cosine, 0.45 / std::sqrt(0.625 * 0.52), 1e-6);
}

TEST(Score, LogitsAndProbabilitiesGiveTheSameDivergence) {
  EXPECT_NEAR(answers_of(score_row({5 + std::log(3.0F), 5}, {1, 1}))[0].divergence,
              answers_of(score_row({0.75, 0.25}, {0.5, 0.5}))[0].divergence, 1e-6);
}

TEST(Score, NanNeverPasses) {
  const tasks::Scores scores(200, score_row({2, 1}, {NAN, 1}));
  const tasks::Fidelity fidelity = tasks::Scorer(labelled_classifier(2)).measure(scores, 0.95);
  for (const Budget& budget : {Budget{.min_agreement = 0.1}, Budget{.max_accuracy_drop = 0.8},
                               Budget{.min_sqnr = 1}, Budget{.min_cosine = 0.1}}) {
    EXPECT_EQ(criteria_of(budget).judge(fidelity), tasks::Verdict::kFailed);
    EXPECT_GT(criteria_of(budget).budget_use(scores, 200), 1);
  }
}

TEST(Score, ARuinedSmallChannelIsNotHiddenByThePool) {
  const tasks::Scores scores(50, score_row({640, 0.5}, {640, 0}));
  EXPECT_GT(stats::to_db(noise_of(scores).worst), 60);
  EXPECT_GT(criteria_of({.min_sqnr = 30}).budget_use(scores, 50), 1);
}

tasks::Verdict verdict(size_t flips, size_t samples, const Budget& budget) {
  tasks::Scores scores(samples, score_row({2, 1}, {2, 1.01}));
  std::fill_n(scores.begin(), flips, score_row({2, 1}, {1, 2}));
  return criteria_of(budget).judge(tasks::Scorer(labelled_classifier(2)).measure(scores, 0.95));
}

TEST(Budget, HasFourVerdicts) {
  const Budget budget{.min_agreement = 0.98};
  EXPECT_EQ(verdict(0, 149, budget), tasks::Verdict::kCertified);
  EXPECT_EQ(verdict(0, 148, budget), tasks::Verdict::kInsufficient);
  EXPECT_EQ(verdict(8, 400, budget), tasks::Verdict::kEstimated);
  EXPECT_EQ(verdict(9, 400, budget), tasks::Verdict::kFailed);
  EXPECT_EQ(verdict(0, 400, {.min_agreement = 1}), tasks::Verdict::kInsufficient);
}

TEST(Budget, EveryLimitMustHold) {
  EXPECT_EQ(verdict(0, 400, {0.98, 0.01, 40, 0.9999}), tasks::Verdict::kCertified);
  EXPECT_EQ(verdict(0, 400, {0.98, 0.01, 50, 0.9999}), tasks::Verdict::kFailed);
  EXPECT_EQ(verdict(0, 400, {0.98, 0.01, 40, 0.999999}), tasks::Verdict::kFailed);
  EXPECT_EQ(verdict(5, 400, {.min_agreement = 0.9, .max_accuracy_drop = 0.01}),
            tasks::Verdict::kFailed);
  EXPECT_EQ(verdict(0, 29, {.min_sqnr = 30}), tasks::Verdict::kInsufficient);
}

TEST(Budget, RefusesALimitThatNoMetricTakes) {
  EXPECT_THAT(refusal([] { tasks::validate({.limits = {{"max-nonsense", 1}}}); }),
              testing::HasSubstr("'max-nonsense'"));
  EXPECT_THAT(refusal([] { tasks::validate({.limits = {{"min-sqnr", 301}}}); }),
              testing::HasSubstr("from 0 to 300"));
}

TEST(Budget, ALimitByIdIsTheSameAsItsField) {
  EXPECT_EQ(verdict(8, 400, {.limits = {{"min-agreement", 0.98}}}), tasks::Verdict::kEstimated);
  EXPECT_EQ(verdict(9, 400, {.limits = {{"min-agreement", 0.98}}}), tasks::Verdict::kFailed);
}

TEST(Score, ComesBackWholeFromARecord) {
  tasks::Score score = score_row({2, 1}, {1, 2}, 1);
  score.new_rows = {true};
  const tasks::Score again =
      tasks::score_from(exec::decode_record(Bytes::own(encode_record("key", to_record(score)))));
  const tasks::Scorer scorer(labelled_classifier(2));
  EXPECT_EQ(scorer.estimates({again}), scorer.estimates({score}));
  EXPECT_EQ(scorer.estimates({again}).at("accuracy_drop"), -1);
  EXPECT_EQ(again.new_rows, score.new_rows);
}

TEST(Score, NearCopiesKeepTheirWeightButDoNotNarrowAnInterval) {
  const Tensor rows({3, 2}, std::vector<float>{2, 1, 2, 1, 2, 1});
  const Tensor flipped({3, 2}, std::vector<float>{2, 1, 2, 1, 1, 2});
  const tasks::Scorer scorer(labelled_classifier(2));
  const tasks::Scores scores{scorer.score({.new_rows = {true, false, true}}, {rows}, {flipped}),
                             scorer.score({.new_rows = {false, false, false}}, {rows}, {rows})};
  const tasks::Fidelity fidelity = scorer.measure(scores, 0.95);
  EXPECT_THAT(fidelity.distinct, testing::FieldsAre(1, 2, testing::_));
  EXPECT_EQ(fidelity.near_copies, 1U);
  EXPECT_DOUBLE_EQ(scorer.estimates(scores).at("agreement"), 5.0 / 6);
  EXPECT_EQ(fidelity.intervals.at("agreement").low, stats::proportion_interval(1, 2, 0.95).low);
}

TEST(Forecast, ConvergesOnlyWhenTheNoiseIsEvenAndIsAllThatCounts) {
  tasks::Scores scores(64, score_row({2, 1}, {2, 1.01}));
  EXPECT_TRUE(criteria_of({.min_sqnr = 30}).has_converged(scores));
  EXPECT_FALSE(criteria_of({.min_agreement = 0.9, .min_sqnr = 30}).has_converged(scores));
  EXPECT_FALSE(criteria_of({.min_sqnr = 30, .confidence = 0.95}).has_converged(scores));
  scores[5] = score_row({2, 1}, {2, 1.05});
  EXPECT_FALSE(criteria_of({.min_sqnr = 30}).has_converged(scores));
}

TEST(Forecast, LeavesRoomForBadLuckWithFlips) {
  tasks::Scores scores(400, score_row({9, 1}, {9, 1}));
  std::fill_n(scores.begin(), 16, score_row({9, 1}, {1, 9}));
  // At 4% of flips, one set of 400 samples in ten shows over 5.28%.
  EXPECT_NEAR(criteria_of({.min_agreement = 0.9472}).budget_use(scores, 400), 1, 1e-6);
  EXPECT_NEAR(criteria_of({.min_agreement = 0.95}).budget_use(scores, 4'000'000), 0.8, 0.01);
}

TEST(Forecast, GoesByTheCountWhenMarginsLieInAClump) {
  // Near ties that flip by a shift which is tiny beside every other margin.
  tasks::Scores scores(1000, score_row({9, 1}, {9, 1}));
  std::fill_n(scores.begin(), 80, score_row({1.001, 1}, {1, 1.001}));
  EXPECT_NEAR(forecast_flip_rate(scores), 0.08, 0.02);
  // Many equal margins, which a shift nearly closes and never does.
  std::fill_n(scores.begin(), 250, score_row({1.1, 1}, {1.02, 1}));
  EXPECT_LT(forecast_flip_rate(scores), 0.005);
}

TEST(Forecast, IsCloserToTheTrueFlipRateThanCountingIs) {
  Random random(1);
  std::vector<tasks::Scores> splits(60);
  tasks::Scores all;
  for (tasks::Scores& scores : splits) {
    for (int i = 0; i < 240; ++i) {
      std::vector<float> logits(10);
      for (float& logit : logits) logit = static_cast<float>(3 * normal(random));
      std::vector<float> noisy = logits;
      for (float& logit : noisy) logit += static_cast<float>(0.06 * normal(random));
      all.push_back(scores.emplace_back(score_row(logits, noisy)));
    }
  }
  const auto counted_rate = [](const tasks::Scores& scores) {
    return 1 - estimate_of("agreement", scores);
  };
  const double truth = counted_rate(all);
  double forecast_error = 0;
  double counting_error = 0;
  for (const tasks::Scores& scores : splits) {
    forecast_error += std::abs(forecast_flip_rate(scores) - truth);
    counting_error += std::abs(counted_rate(scores) - truth);
  }
  EXPECT_LT(forecast_error, 0.6 * counting_error);
  EXPECT_NEAR(forecast_flip_rate(all) / truth, 1, 0.2);
}

}  // namespace
}  // namespace onnxtune::test
