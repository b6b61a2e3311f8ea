#include "search/sequence.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"

namespace onnxtune::test {
namespace {

using enum Verdict;

std::string outcome(const std::vector<Verdict>& verdicts, const Budget& budget) {
  size_t tested = 0;
  const auto shipped = test_in_order(verdicts.size(), budget, [&](size_t index) {
    ++tested;
    return verdicts[index];
  });
  return shipped ? text("{} {} after {}", shipped->index, to_string(shipped->verdict), tested)
                 : "none";
}

TEST(Sequence, StopsAtTheFirstFailure) {
  EXPECT_EQ(outcome({kCertified, kEstimated, kFailed, kCertified}, {}), "1 estimated after 2");
  EXPECT_EQ(outcome({kEstimated, kCertified}, {}), "1 estimated after 2");
  EXPECT_EQ(outcome({kFailed, kCertified}, {}), "none");
  EXPECT_EQ(outcome({kCertified, kEstimated, kCertified}, {.confidence = 0.95}),
            "0 certified after 2");
  EXPECT_EQ(outcome({kInsufficient, kInsufficient}, {.confidence = 0.95}),
            "0 insufficient after 1");
}

TEST(Sequence, KeepsTheSafestOfThreeInReserveAndNeverCertifiesIt) {
  EXPECT_EQ(outcome({kCertified, kCertified, kCertified}, {}), "2 certified after 2");
  EXPECT_EQ(outcome({kCertified, kFailed, kCertified}, {}), "0 estimated after 2");
  EXPECT_EQ(outcome({kInsufficient, kFailed, kCertified}, {}), "0 insufficient after 2");
  EXPECT_EQ(outcome({kFailed, kFailed, kCertified}, {}), "none");
  EXPECT_EQ(outcome({kCertified, kFailed, kCertified}, {.confidence = 0.95}),
            "0 certified after 2");
}

constexpr size_t kHeldOut = 400;
constexpr int kRuns = 1500;

Verdict simulated_test(double flip_rate, const Budget& budget, Random& random) {
  size_t agreed = 0;
  for (size_t i = 0; i < kHeldOut; ++i) agreed += random.uniform() < flip_rate ? 0 : 1;
  return judge({.tally = {.samples = kHeldOut, .answers = kHeldOut},
                .agreement = proportion_interval(agreed, kHeldOut, 0.95)},
               budget);
}

/// How often a plan is shipped as certified, though its true flip rate is over 5%.
double false_certificates(const std::vector<double>& flip_rates, const Budget& budget) {
  Random random(1);
  double count = 0;
  for (int run = 0; run < kRuns; ++run) {
    const auto shipped = test_in_order(flip_rates.size(), budget, [&](size_t i) {
      return simulated_test(flip_rates[i], budget, random);
    });
    if (shipped && shipped->verdict == kCertified && flip_rates[shipped->index] > 0.05) ++count;
  }
  return count / kRuns;
}

// The hardest case: several plans that are just over budget, whose luck is independent.
TEST(Coverage, OfCertification) {
  for (const Budget& budget :
       {Budget{.min_agreement = 0.95}, Budget{.min_agreement = 0.95, .confidence = 0.95}}) {
    for (const std::vector<double>& rates :
         {std::vector{0.0501, 0.0501, 0.0501, 0.0501}, {0.005, 0.02, 0.0501, 0.0501}}) {
      EXPECT_LE(false_certificates(rates, budget), 0.05);
    }
  }
  EXPECT_GT(false_certificates({0.0501}, {.min_agreement = 0.95}), 0.01);
}

TEST(Coverage, IsLostByRetryingUntilAPlanPasses) {
  const Budget budget{.min_agreement = 0.95};
  Random random(1);
  double count = 0;
  for (int run = 0; run < kRuns; ++run) {
    bool passed = false;
    for (int plan = 0; plan < 4; ++plan)
      passed = passed || simulated_test(0.0501, budget, random) == kCertified;
    count += passed ? 1 : 0;
  }
  EXPECT_GT(count / kRuns, 0.08);
}

}  // namespace
}  // namespace onnxtune::test
