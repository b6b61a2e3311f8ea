#include "tune/sensitivity.h"

#include <gtest/gtest.h>

#include "support/rig.h"

namespace onnxtune::test {
namespace {

constexpr size_t kDepth = 24;
constexpr size_t kLoudLayer = 13;

/// Residual layers that each add a little, but for one.
graph::Model deep_model() {
  std::string nodes;
  Constants weights;
  for (size_t i = 0; i < kDepth; ++i) {
    nodes += text("m{0} = MatMul(x{0}, w{0})  x{1} = Add(x{0}, m{0})\n", i, i + 1);
    weights[text("w{}", i)] = random_tensor({32, 32}, i, i == kLoudLayer ? 0.2 : 0.01);
  }
  return make_model(text("(float[N, 32] x0) => (float[N, 32] x{}) {{ {} }}", kDepth, nodes),
                    weights);
}

TEST(SiteProbes, SharedProbesStillSingleOutTheWorstLayer) {
  const Rig rig(deep_model(), random_tensor({160, 32}));
  std::atomic<size_t> builds = 0;
  tuning::ProbeRequest request{.samples = rig.data.splits().search,
                               .metric = &tasks::Metrics::at(tasks::MetricId::kNoise)};
  for (const quant::Layer& layer : rig.network.layers) request.sites.push_back({layer.position});
  request.build = [&](std::span<const size_t> layers) {
    ++builds;
    quant::Plan plan = rig.plan({});
    for (const size_t layer : layers) plan[layer] = Format::kW8;
    return rig.lowered(plan);
  };
  const std::vector<double> alone = probe_sites(rig.network, rig.evaluator, request);
  EXPECT_EQ(builds.exchange(0), kDepth);

  request.max_probes = 12;
  const std::vector<double> shared = probe_sites(rig.network, rig.evaluator, request);
  EXPECT_LE(builds, 14U);
  EXPECT_GT(shared[kLoudLayer], 30 * shared[kLoudLayer + 1]);
  for (size_t i = 0; i < kDepth; ++i)
    EXPECT_NEAR(stats::to_db(shared[i]), stats::to_db(alone[i]), 2) << i;
}

}  // namespace
}  // namespace onnxtune::test
