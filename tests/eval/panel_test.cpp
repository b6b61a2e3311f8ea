#include "eval/panel.h"

#include <gmock/gmock.h>

#include "base/indices.h"
#include "base/random.h"
#include "support/models.h"
#include "tasks/forecast.h"

namespace onnxtune::test {
namespace {

/// A classifier's answers under noise, from the narrowest margin to the widest.
Scores noisy_answers(size_t count, double noise, Random& random) {
  const Scoring scoring{.outputs = {{}}, .classifier = 0, .classes = 10};
  Scores scores;
  for (size_t i = 0; i < count; ++i) {
    const Tensor logits = random_tensor({1, 10}, random.below(1U << 30U), 3);
    const Tensor noisy = edited(
        logits, [&](size_t, float v) { return v + static_cast<float>(noise * normal(random)); });
    scores.push_back(score(scoring, {logits}, {noisy}, {}));
  }
  std::ranges::sort(scores, {}, [](const Score& score) { return score.answers[0].margin; });
  return scores;
}

Scores through(const Panel& panel, const Scores& all, size_t count) {
  Scores measured;
  for (const size_t sample : panel.samples().first(count)) measured.push_back(all[sample]);
  return panel.complete(measured);
}

TEST(Panel, AThirdOfTheSamplesForecastsAsAllDo) {
  Random random(1);
  const Scores all = noisy_answers(600, 0.06, random);
  const Panel panel = Panel::of_close_calls(indices(600), calls_at_risk({0.98}, 600));
  EXPECT_EQ(panel.samples().size(), 200U);
  const Scores completed = through(panel, all, 200);
  ASSERT_EQ(completed.size(), 600U);
  EXPECT_EQ(tally(completed).flips, tally(all).flips);
  EXPECT_DOUBLE_EQ(expected_flip_rate(completed), expected_flip_rate(all));
  EXPECT_NEAR(tally(completed).divergence / tally(all).divergence, 1, 0.2);
  EXPECT_NEAR(expected_flip_rate(through(panel, all, panel.first_look())) / expected_flip_rate(all),
              1, 0.3);
}

TEST(Panel, SeesAPlanThatRuinsOnlyClearAnswers) {
  Random random(2);
  Scores all = noisy_answers(600, 0.001, random);
  for (size_t i = 480; i < 600; ++i) all[i].answers[0].agrees = false;
  const Panel panel = Panel::of_close_calls(indices(600), 120);
  EXPECT_NEAR(expected_flip_rate(through(panel, all, panel.samples().size())), 0.2, 0.01);
}

TEST(Panel, ALooseBudgetLeavesNoSampleOut) {
  const Panel panel = Panel::of_close_calls(indices(200), calls_at_risk({0.7}, 200));
  EXPECT_THAT(Samples(panel.samples().begin(), panel.samples().end()),
              testing::UnorderedElementsAreArray(indices(200)));
}

}  // namespace
}  // namespace onnxtune::test
