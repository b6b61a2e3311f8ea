#include "tune/first_order.h"

#include <gtest/gtest.h>

#include "eval/probes.h"
#include "formats/lower.h"
#include "support/rig.h"
#include "tasks/signals.h"
#include "tune/vnni_gain.h"

namespace onnxtune::test {
namespace {

TEST(FirstOrder, GivesTheErrorsThatRunningEachChangeShows) {
  const Rig rig(residual_model(), random_tensor({300, 8, 12, 12}));
  const std::span<const size_t> samples = std::span(rig.data.splits().search).first(24);
  const quant::Plan plan = rig.model.space.uniform_plan(Format::kW6);
  const std::vector<std::string> tensors(std::from_range,
                                         std::views::keys(rig.model.encodings.params));
  for (const tasks::MetricId id : {tasks::MetricId::kNoise, tasks::MetricId::kDivergence}) {
    const tasks::Metric& metric = tasks::Metrics::at(id);
    const tuning::FirstOrderErrors found =
        tuning::first_order_errors(rig.model, rig.evaluator, metric, samples, {&plan, 1}, tensors);
    const auto expect_near = [&](double forecast, const graph::Model& changed) {
      const tasks::Scores scores = rig.evaluator.score(rig.evaluator.candidate(changed), samples);
      const double real = eval::summarise(scores, metric).error;
      // For noise, the mean of the weak channels stands for the worst.
      EXPECT_GT(forecast,
                (id == tasks::MetricId::kNoise ? tasks::noise_of(scores).total : real) / 2.5);
      EXPECT_LT(forecast, real * 2.5);
    };
    for (size_t i = 0; i < plan.size(); ++i)
      expect_near(found.layers.at({i, plan[i]}),
                  rig.lowered(rig.model.space.single_plan(i, plan[i])));
    for (const std::string& tensor : tensors) {
      SCOPED_TRACE(tensor);
      graph::Model rounded = rig.network.model;
      formats::round_activation(rounded.graph, tensor, rig.model.encodings);
      expect_near(found.activations.at(tensor), rounded);
    }
  }
}

TEST(FirstOrder, LeavesToProbesWhatNoGradientReaches) {
  const Rig rig(
      make_model(R"((float[N, 32] x) => (float[N, 32] y) {
      a = MatMul(x, first)  b = Softsign(a)  y = MatMul(b, second) })",
                 {{"first", random_weight({32, 32})}, {"second", random_weight({32, 32}, 2)}}),
      random_tensor({200, 32}));
  const tasks::Metric& noise = tasks::Metrics::at(tasks::MetricId::kNoise);
  const quant::Plan plan{Format::kW8, Format::kW8};
  const tuning::FirstOrderErrors found = tuning::first_order_errors(
      rig.model, rig.evaluator, noise, rig.data.splits().search, {&plan, 1}, {});
  EXPECT_EQ(found.layers.size(), 1U);
  EXPECT_TRUE(found.layers.contains({1, Format::kW8}));
  const tuning::Sensitivity all = tuning::measure_sensitivity(rig.model, rig.evaluator, noise);
  EXPECT_NEAR(stats::to_db(all.predict(rig.network, plan)), rig.sqnr(plan), 1.5);
}

TEST(VnniGain, IsTheTimeOfTheLayersThatEightBitsLetIn) {
  const Rig rig(dense_model(), random_tensor({100, 32}));
  tuning::Sensitivity sensitivity{.weights = std::vector<formats::ByFormat<double>>(2)};
  for (formats::ByFormat<double>& errors : sensitivity.weights) errors[Format::kInt8] = 1;
  const quant::Plan half{Format::kFp32, Format::kInt8};
  const tuning::SpeedFronts fronts{{{{half, 0.8, 1}, {{Format::kInt8, Format::kInt8}, 0.5, 2}}}};
  const std::array points{
      tuning::Point{.plan = half, .origin = tuning::Origin::kSpeedFront, .budget_use = 0.85}};
  const auto gain = [&](double with_eight_bits) {
    for (formats::ByFormat<double>& errors : sensitivity.weights)
      errors[Format::kW8] = with_eight_bits;
    return vnni_gain(rig.model, sensitivity, fronts, points, 1);
  };
  EXPECT_NEAR(gain(0.4).value_or(0), 0.3, 1e-9);
  EXPECT_EQ(gain(0.9), std::nullopt);
}

}  // namespace
}  // namespace onnxtune::test
