#include "eval/subsample.h"

#include <gmock/gmock.h>

#include "base/indices.h"
#include "base/random.h"
#include "support/models.h"
#include "support/scores.h"

namespace onnxtune::test {
namespace {

/// A classifier's answers under noise, from the narrowest margin to the widest.
tasks::Scores noisy_answers(size_t count, double noise, Random& random) {
  tasks::Scores scores;
  for (size_t i = 0; i < count; ++i) {
    const Tensor logits = random_tensor({1, 10}, random.below(1U << 30U), 3);
    const Tensor noisy = edited(
        logits, [&](size_t, float v) { return v + static_cast<float>(noise * normal(random)); });
    scores.push_back(score_row(elements(logits), elements(noisy)));
  }
  std::ranges::sort(scores, {},
                    [](const tasks::Score& score) { return answers_of(score)[0].margin; });
  return scores;
}

tasks::Scores through(const eval::Subsample& subsample, const tasks::Scores& all, size_t count) {
  tasks::Scores measured;
  for (const size_t sample : subsample.samples().first(count)) measured.push_back(all[sample]);
  return subsample.complete(measured);
}

TEST(Subsample, AThirdOfTheSamplesForecastsAsAllDo) {
  Random random(1);
  const tasks::Scores all = noisy_answers(600, 0.06, random);
  const eval::Subsample subsample = eval::Subsample::of_close_calls(
      indices(600), criteria_of({0.98}).calls_at_risk(600).value_or(0));
  EXPECT_EQ(subsample.samples().size(), 200U);
  const tasks::Scores completed = through(subsample, all, 200);
  ASSERT_EQ(completed.size(), 600U);
  EXPECT_EQ(estimate_of("agreement", completed), estimate_of("agreement", all));
  EXPECT_DOUBLE_EQ(forecast_flip_rate(completed), forecast_flip_rate(all));
  EXPECT_NEAR(estimate_of("kl_divergence", completed) / estimate_of("kl_divergence", all), 1, 0.2);
  EXPECT_NEAR(
      forecast_flip_rate(through(subsample, all, subsample.first_look())) / forecast_flip_rate(all),
      1, 0.3);
}

TEST(Subsample, SeesAPlanThatRuinsOnlyClearAnswers) {
  Random random(2);
  tasks::Scores all = noisy_answers(600, 0.001, random);
  for (size_t i = 480; i < 600; ++i) all[i] = score_row({99, 1}, {1, 99});
  const eval::Subsample subsample = eval::Subsample::of_close_calls(indices(600), 120);
  EXPECT_NEAR(forecast_flip_rate(through(subsample, all, subsample.samples().size())), 0.2, 0.01);
}

TEST(Subsample, ALooseBudgetLeavesNoSampleOut) {
  const eval::Subsample subsample = eval::Subsample::of_close_calls(
      indices(200), criteria_of({0.7}).calls_at_risk(200).value_or(0));
  EXPECT_THAT(data::Samples(subsample.samples().begin(), subsample.samples().end()),
              testing::UnorderedElementsAreArray(indices(200)));
}

}  // namespace
}  // namespace onnxtune::test
