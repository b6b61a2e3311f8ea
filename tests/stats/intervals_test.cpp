#include "stats/intervals.h"

#include <gtest/gtest.h>

#include <cmath>

#include "support/models.h"

namespace onnxtune::test {
namespace {

constexpr double kConfidence = 0.95;

/// How often each end of an interval is on the wrong side of the truth.
struct Misses {
  double low = 0;
  double high = 0;
  double runs = 0;

  void add(const stats::Interval& interval, double truth) {
    low += interval.low > truth ? 1 : 0;
    high += interval.high < truth ? 1 : 0;
    ++runs;
  }

  /// At most the stated rate, give or take the simulation's own noise; and not so rarely that the
  /// interval could be useless.
  void expect_stated_rate() const {
    const double limit = 0.05 + 2.5 * std::sqrt(0.05 * 0.95 / runs);
    EXPECT_LE(low / runs, limit);
    EXPECT_LE(high / runs, limit);
    EXPECT_GE((low + high) / runs, 0.01);
  }
};

// The expected values are SciPy's.
TEST(Intervals, MatchKnownQuantiles) {
  const stats::Interval interval = stats::proportion_interval(392, 400, kConfidence);
  EXPECT_NEAR(interval.low, 0.9642034, 1e-6);
  EXPECT_NEAR(interval.high, 0.9900101, 1e-6);
  EXPECT_NEAR(stats::proportion_interval(49000, 50000, kConfidence).low, 0.9789393, 1e-6);
  EXPECT_NEAR(stats::student_quantile(0.95, 9), 1.8331129, 1e-6);
}

TEST(Intervals, NinetyEightPercentTakes149FlawlessSamples) {
  EXPECT_EQ(stats::flawless_trials_needed(0.02, kConfidence), 149U);
  EXPECT_GE(stats::proportion_interval(149, 149, kConfidence).low, 0.98);
  EXPECT_LT(stats::proportion_interval(148, 148, kConfidence).low, 0.98);
}

TEST(Coverage, OfAgreement) {
  Random random(1);
  for (const double truth : {0.9, 0.98, 0.99}) {
    Misses misses;
    for (int run = 0; run < 2000; ++run) {
      size_t agreed = 0;
      for (int i = 0; i < 400; ++i) agreed += random.uniform() < truth ? 1 : 0;
      misses.add(stats::proportion_interval(agreed, 400, kConfidence), truth);
    }
    misses.expect_stated_rate();
  }
}

TEST(Coverage, OfAccuracyDrop) {
  Random random(2);
  for (const auto& [lose, gain] : {std::pair{0.01, 0.0}, {0.02, 0.01}, {0.05, 0.05}, {0.2, 0.1}}) {
    Misses misses;
    for (int run = 0; run < 2000; ++run) {
      size_t lost = 0;
      size_t gained = 0;
      for (int i = 0; i < 400; ++i) {
        const double draw = random.uniform();
        lost += draw < lose ? 1 : 0;
        gained += draw > 1 - gain ? 1 : 0;
      }
      misses.add(stats::paired_interval(lost, gained, 400, kConfidence), lose - gain);
    }
    misses.expect_stated_rate();
  }
}

// A score such as a word error rate mostly stays as it is, and now and then collapses.
TEST(Coverage, OfBoundedMeansWithRareLosses) {
  Random random(4);
  for (const auto& [rate, jitter] :
       {std::pair{0.002, 0.0}, {0.01, 0.0}, {0.01, 0.05}, {0.3, 0.3}}) {
    int missed = 0;
    for (int run = 0; run < 1000; ++run) {
      std::vector<double> drops(200);
      for (double& drop : drops)
        drop = random.uniform() < rate ? 1 : jitter * (2 * random.uniform() - 1);
      missed += stats::bounded_mean_interval(drops, 1, kConfidence).high < rate ? 1 : 0;
    }
    EXPECT_LE(missed, 50) << rate;
  }
  const std::vector<double> unchanged(149);
  EXPECT_NEAR(stats::bounded_mean_interval(unchanged, 1, kConfidence).high, 0.02, 2e-4);
}

// Noise is log-normal and grows with the signal, as it does in real models.
TEST(Coverage, OfNoiseRatiosAndMeans) {
  Random random(3);
  for (const auto& [count, spread] :
       {std::pair{stats::kMinRatioSamples, 0.4}, {size_t{100}, 0.7}}) {
    Misses pooled;
    Misses mean;
    for (int run = 0; run < 600; ++run) {
      std::vector<double> signal(count);
      std::vector<double> noise(count);
      std::vector<double> factor(count);
      for (size_t i = 0; i < count; ++i) {
        signal[i] = 0.5 + random.uniform();
        factor[i] = std::exp(spread * normal(random) - spread * spread / 2);
        noise[i] = 0.001 * signal[i] * factor[i];
      }
      pooled.add(stats::ratio_interval(noise, signal, kConfidence), 0.001);
      mean.add(stats::ratio_interval(factor, std::vector<double>(count, 1), kConfidence), 1);
    }
    pooled.expect_stated_rate();
    mean.expect_stated_rate();
  }
}

}  // namespace
}  // namespace onnxtune::test
