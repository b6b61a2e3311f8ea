#include "quant/ranges.h"

#include <gtest/gtest.h>

#include "support/models.h"

namespace onnxtune::test {
namespace {

using enum Calibration;

quant::Histogram histogram_of(const Tensor& values) {
  quant::Histogram histogram;
  for (size_t i = 0; i < values.size(); i += 10'000)
    histogram.add(values.values<float>().subspan(i, 10'000));
  return histogram;
}

TEST(Ranges, LeastSquaresClipsATailOnlyWhenThatLowersTheError) {
  const Tensor values =
      edited(random_tensor({2'000'000}), [](size_t, float v) { return v * v * v; });
  const quant::Histogram histogram = histogram_of(values);
  const auto quality = [&](Calibration method) {
    const quant::QuantParams quant = choose_params(histogram, method);
    return sqnr_db(values, edited(values, [&](size_t, float v) {
                     return quant.dequantize(quant.quantize(v));
                   }));
  };
  EXPECT_GT(quality(kMse), quality(kMinMax) + 1);

  quant::Histogram bounded;
  bounded.add(std::vector<float>{0, 1, 2, 5, 6, INFINITY, NAN});
  EXPECT_EQ(choose_params(bounded, kMse), quant::QuantParams::covering(0, 6));
}

TEST(Ranges, LeastSquaresLeavesHeadroomAfterFewValuesButNotPastABound) {
  quant::Histogram histogram;
  for (const float peak : {1.0F, 1.5F, 2.0F, 3.0F}) histogram.add(std::vector{0.5F, peak});
  EXPECT_GT(choose_params(histogram, kMse).dequantize(255), 5);
  EXPECT_EQ(choose_params(histogram, kMse, {.bounds = {0, 4}}), quant::QuantParams::covering(0, 4));
}

TEST(Ranges, LeastSquaresSpendsNoCodesOnWhatTheActivationFunctionDrops) {
  const quant::Histogram histogram =
      histogram_of(edited(random_tensor({100'000}),
                          [](size_t i, float) { return static_cast<float>(i % 4500) / 100 - 40; }));
  const auto lowest = [&](const std::string& nodes) {
    const graph::Graph graph =
        make_model(text("(float[4] x) => (float[4] y) {{ c = Neg(x) {} }}", nodes), {}).graph;
    const quant::Activation activation = quant::activation_after(graph, graph::Wiring(graph), "c");
    const quant::QuantParams quant = choose_params(histogram, kMse, {.activation = activation});
    EXPECT_NEAR(quant.dequantize(255), 5, 0.3);
    return quant.dequantize(0);
  };
  EXPECT_NEAR(lowest("s = Sigmoid(c) y = Mul(s, c)"), -9, 3.5);
  EXPECT_NEAR(lowest("s = HardSigmoid <alpha = 0.166667> (c) y = Mul(c, s)"), -3, 0.5);
  EXPECT_LT(lowest("s = Sigmoid(c) y = Add(s, c)"), -38);
  EXPECT_LT(lowest("s = Sigmoid(c) m = Mul(s, c) y = Add(m, c)"), -38);
}

TEST(Ranges, MinMaxKeepsAnOutlierThatPercentileAndEntropyClip) {
  const Tensor values =
      edited(random_tensor({1'000'000}), [](size_t i, float v) { return i == 7 ? 25 : v; });
  const quant::Histogram histogram = histogram_of(values);
  EXPECT_EQ(choose_params(histogram, kMinMax),
            quant::QuantParams::covering(std::ranges::min(values.values<float>()), 25));
  // One normal value in 100,000 lies past 4.26.
  EXPECT_NEAR(choose_params(histogram, kPercentile).dequantize(255), 4.26, 0.3);
  EXPECT_NEAR(choose_params(histogram, kPercentile).dequantize(0), -4.26, 0.3);
  EXPECT_NEAR(choose_params(histogram, kEntropy).dequantize(255), 4.5, 1);
}

TEST(Ranges, NoMethodLosesTheFewValuesOfASparseTensor) {
  for (const size_t at : {0, 1}) {
    std::vector<float> values(200'000);
    values[at] = 50;
    quant::Histogram histogram;
    for (int sample = 0; sample < 20; ++sample) histogram.add(values);
    for (const Calibration method : {kMse, kMinMax, kPercentile, kEntropy})
      EXPECT_NEAR(choose_params(histogram, method).dequantize(255), 50, 2) << to_string(method);
  }
}

TEST(Ranges, NoMethodClipsValuesWithoutATail) {
  const Tensor even =
      edited(random_tensor({100'000}), [](size_t i, float) { return static_cast<float>(i % 997); });
  const Tensor far_from_zero = random_tensor({100'000}, 1, 1, -996);
  const Tensor two_levels = edited(even, [](size_t, float v) { return v < 500 ? 200.0F : 996.0F; });
  const Tensor constant = edited(even, [](size_t, float) { return 996.0F; });
  for (const Calibration method : {kMse, kMinMax, kPercentile, kEntropy}) {
    for (const Tensor& values : {even, far_from_zero, two_levels, constant})
      EXPECT_NEAR(choose_params(histogram_of(values), method).scale * 255, 996, 35)
          << to_string(method);
    const Tensor zeros = edited(even, [](size_t, float) { return 0.0F; });
    EXPECT_EQ(choose_params(histogram_of(zeros), method), quant::QuantParams::covering(0, 0));
  }
}

}  // namespace
}  // namespace onnxtune::test
