#include "tune/certify.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"
#include "support/scores.h"

namespace onnxtune::test {
namespace {

using enum tasks::Verdict;

std::string outcome(const std::vector<tasks::Verdict>& verdicts, const Budget& budget) {
  size_t tested = 0;
  const auto shipped =
      tuning::test_in_order(verdicts.size(), budget.confidence.has_value(), [&](size_t index) {
        ++tested;
        return verdicts[index];
      });
  return shipped ? text("{} {} after {}", shipped->index, to_string(shipped->verdict), tested)
                 : "none";
}

TEST(Sequence, GoesUpWhilePlansAreCertifiedWhenProofIsAsked) {
  const Budget proof{.confidence = 0.95};
  EXPECT_EQ(outcome({kCertified, kCertified, kCertified}, proof), "2 certified after 3");
  EXPECT_EQ(outcome({kCertified, kFailed, kCertified}, proof), "0 certified after 2");
  EXPECT_EQ(outcome({kCertified, kEstimated, kCertified}, proof), "0 certified after 2");
  EXPECT_EQ(outcome({kInsufficient, kInsufficient}, proof), "0 insufficient after 1");
  EXPECT_EQ(outcome({kFailed, kCertified}, proof), "none");
}

TEST(Sequence, OtherwiseTestsTheBoldestAndNeverCertifiesAReserve) {
  EXPECT_EQ(outcome({kCertified, kCertified, kCertified}, {}), "2 certified after 1");
  EXPECT_EQ(outcome({kCertified, kCertified, kFailed}, {}), "1 estimated after 2");
  EXPECT_EQ(outcome({kInsufficient, kFailed, kFailed}, {}), "0 insufficient after 3");
  EXPECT_EQ(outcome({kFailed, kFailed}, {}), "none");
  EXPECT_EQ(outcome({}, {}), "none");
}

constexpr size_t kHeldOut = 400;
constexpr int kRuns = 1500;

tasks::Verdict simulated_test(double flip_rate, const Budget& budget, Random& random) {
  size_t agreed = 0;
  for (size_t i = 0; i < kHeldOut; ++i) agreed += random.uniform() < flip_rate ? 0 : 1;
  return criteria_of(budget).judge(
      {.distinct = {kHeldOut, kHeldOut},
       .intervals = {{"agreement", stats::proportion_interval(agreed, kHeldOut, 0.95)}}});
}

/// How often a plan is shipped as certified, though its true flip rate is over 5%.
double false_certificates(const std::vector<double>& flip_rates, const Budget& budget) {
  Random random(1);
  double count = 0;
  for (int run = 0; run < kRuns; ++run) {
    const auto shipped = tuning::test_in_order(
        flip_rates.size(), budget.confidence.has_value(),
        [&](size_t i) { return simulated_test(flip_rates[i], budget, random); });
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

// A forecast that is a third too low leaves the boldest plan over budget, and the next just inside.
TEST(Coverage, ReservesAddLittleRiskOfAnEstimateThatIsOverBudget) {
  const Budget budget{.min_agreement = 0.95};
  const std::vector rates{0.012, 0.04, 0.055};
  Random random(1);
  double shipped_boldest = 0;
  double passed_all = 0;
  for (int run = 0; run < kRuns; ++run) {
    std::vector<tasks::Verdict> verdicts;
    for (const double rate : rates) verdicts.push_back(simulated_test(rate, budget, random));
    shipped_boldest += outcome(verdicts, budget).starts_with("2") ? 1 : 0;
    passed_all += std::ranges::contains(verdicts, kFailed) ? 0 : 1;
  }
  EXPECT_LT((shipped_boldest - passed_all) / kRuns, 0.07);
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
