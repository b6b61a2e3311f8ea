#include "eval/probes.h"

#include <gtest/gtest.h>

#include "eval/timing.h"
#include "support/rig.h"

namespace onnxtune::test {
namespace {

void expect_probes_to_match_whole_runs(Rig& rig) {
  std::vector<eval::Probe> probes;
  std::vector<quant::Plan> plans;
  for (const quant::Layer& layer : rig.network.layers) {
    for (const Format format : {Format::kW8, Format::kInt8}) {
      plans.push_back(rig.plan({{layer.id, format}}));
      probes.push_back({layer.position, [&rig, plan = plans.back()] { return rig.lowered(plan); }});
    }
  }
  const data::Samples& samples = rig.data.splits().held_out;
  const auto results = run_probes(rig.network, probes, samples,
                                  tasks::Metrics::at(tasks::MetricId::kSqnr), rig.evaluator);
  for (size_t i = 0; i < plans.size(); ++i) {
    EXPECT_NEAR(results[i].error, rig.sqnr(plans[i]), 0.2) << i;
  }
}

TEST(Probes, MatchWholeRunsAcrossSkipConnections) {
  Rig rig(residual_model(), random_tensor({80, 8, 12, 12}));
  expect_probes_to_match_whole_runs(rig);
}

TEST(Probes, MatchWholeRunsAcrossSequencesAndEarlyOutputs) {
  Rig rig(make_model(R"((float[1, 32] x) => (float[1, 32] a, float[1, 64] y) {
              a = MatMul(x, w1)
              list = SequenceConstruct(a, x)
              b = MatMul(a, w2)
              joined = ConcatFromSequence <axis = 1> (list)
              c = MatMul(b, w3)
              y = Add(c, joined) })",
                     {{"w1", random_weight({32, 32}, 1)},
                      {"w2", random_weight({32, 32}, 2)},
                      {"w3", random_weight({32, 64}, 3)}}),
          random_tensor({80, 32}));
  expect_probes_to_match_whole_runs(rig);
}

/// Takes a set time, and now and then far longer.
class Metronome final : public engine::Session {
 public:
  explicit Metronome(double seconds) : seconds_(seconds) {}
  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    return {feed, std::vector(count, ++calls_ % 10 == 0 ? 50 * seconds_ : seconds_)};
  }

 private:
  double seconds_;
  mutable int calls_ = 0;
};

TEST(Latency, IsAMedianThatStallsDoNotMove) {
  const eval::Latency latency =
      measure_latency(Metronome(0.003), Metronome(0.004), {}, eval::Effort::kCareful);
  EXPECT_DOUBLE_EQ(latency.ratio, 0.75);
  EXPECT_DOUBLE_EQ(latency.float_seconds, 0.004);
  EXPECT_TRUE(latency.is_faster());
  EXPECT_FALSE((eval::Latency{.ratio = 0.9, .low = 0.7, .high = 1.1}).is_faster());
  EXPECT_TRUE((eval::Latency{.ratio = 0.9, .low = 0.7, .high = 1.1, .rounds = 100}).is_faster());
}

TEST(Latency, EndsSoonWhenTheRoundsAgree) {
  EXPECT_EQ(measure_latency(Metronome(0.003), Metronome(0.004), {}, eval::Effort::kQuick).rounds,
            5U);
}

}  // namespace
}  // namespace onnxtune::test
