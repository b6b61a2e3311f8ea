#include "quant/rounding.h"

#include <gtest/gtest.h>

#include "support/models.h"

namespace onnxtune::test {
namespace {

/// Rows of 64 values that lie near a space of 8 dimensions, as real activations tend to.
Tensor correlated_rows(int64_t count, uint64_t seed, double mean = 0) {
  const graph::Model mix =
      make_model("(float[N, 8] x, float[N, 64] n) => (float[N, 64] y) { y = Gemm(x, w, n) }",
                 {{"w", random_tensor({8, 64}, 99)}});
  return run(mix,
             {random_tensor({count, 8}, seed), random_tensor({count, 64}, seed + 1, 0.1, mean)})[0];
}

/// For codes in the weight's order, and scales that each serve `run` of them.
float value_at(const quant::RoundedWeight& rounded, size_t index, size_t run) {
  return static_cast<float>(rounded.codes.values<int8_t>()[index]) * rounded.scales[index / run];
}

graph::Model one_layer(const Tensor& weight) {
  return make_model("(float[N, 64] x) => (float[N, 24] y) { y = Gemm <transB = 1> (x, w, b) }",
                    {{"w", weight}, {"b", random_tensor({24}, 5)}});
}

TEST(Hessian, MatchADirectSumEvenFarFromZero) {
  const Tensor rows = correlated_rows(500, 1, 1000);
  quant::Hessian hessian({.rows = 1, .columns = 64});
  hessian.add(elements(rows.rows(0, 100)));
  hessian.add(elements(rows.rows(100, 400)));
  double first = 0;
  double second = 0;
  double product = 0;
  for (size_t row = 0; row < 500; ++row) {
    const auto values = rows.values<float>().subspan(row * 64);
    first += values[3] / 500.0;
    second += values[60] / 500.0;
    product += double{values[3]} * values[60] / 500;
  }
  EXPECT_NEAR(hessian.mean(0, 3), first, 1e-3);
  std::vector<float> covariances(64);
  hessian.covariances(0, 0, 3, covariances);
  EXPECT_NEAR(covariances[60], product - first * second, 1e-3);
}

TEST(Rounding, CompensationHelpsOnInputsThatItHasNotSeen) {
  const graph::WeightLayout layout{.rows = 24, .columns = 64};
  const Tensor weight = random_weight({24, 64});
  for (const auto& [mean, gain] : {std::pair(0, 8), std::pair(30, 14)}) {
    quant::Hessian hessian(layout);
    hessian.add(elements(correlated_rows(1000, 1, mean)));
    const Tensors unseen{correlated_rows(200, 7, mean)};
    const auto quality = [&](const quant::ErrorModel& model) {
      const quant::RoundedWeight rounded =
          round_per_channel(weight, layout, std::span(&model, 1), {.limit = 63, .scales = 24});
      const Tensor decoded =
          edited(weight, [&](size_t i, float) { return value_at(rounded, i, 64); });
      return sqnr_db(run(one_layer(weight), unseen)[0], run(one_layer(decoded), unseen)[0]);
    };
    EXPECT_GT(quality(error_model(hessian, 0, quant::ErrorUse::kPlain)),
              quality(quant::uniform_error_model(64)) + gain);
  }
}

TEST(Rounding, PairedCodesCannotSaturateAndBeatSevenBits) {
  const graph::WeightLayout layout{.rows = 40, .columns = 72, .taps = 9};
  const Tensor weight = random_weight({40, 8, 3, 3});
  quant::Hessian hessian(layout);
  hessian.add(elements(random_tensor({500, 72}, 3, 1, 1)));
  const quant::ErrorModel model = error_model(hessian, 0, quant::ErrorUse::kPlain);
  const quant::RoundedWeight paired =
      quant::round_per_channel(weight, layout, {&model, 1}, {.scales = 40, .paired = true});
  const std::span<const int8_t> codes = paired.codes.values<int8_t>();
  for (size_t at = 0; at < codes.size(); ++at) {
    if (at / 9 % 2 == 1) continue;
    ASSERT_LE(std::abs(codes[at] + codes[at + 9]) * 255, INT16_MAX);
  }
  EXPECT_LT(paired.cost,
            0.5 * quant::round_per_channel(weight, layout, {&model, 1}, {63, 40}).cost);
}

TEST(Rounding, AWideLayerIsRoundedInBlocks) {
  const graph::WeightLayout layout{.rows = 2, .columns = 4100};
  quant::Hessian hessian(layout);
  hessian.add(elements(random_tensor({8, 4100})));
  ASSERT_EQ(hessian.blocks().size(), 2U);
  const Tensor weight = random_weight({2, 4100});
  const quant::ErrorModel model = error_model(hessian, 0, quant::ErrorUse::kPlain);
  const quant::RoundedWeight rounded =
      round_per_channel(weight, layout, std::span(&model, 1), {.scales = 2});
  EXPECT_GT(
      sqnr_db(weight, edited(weight, [&](size_t i, float) { return value_at(rounded, i, 4100); })),
      35);
}

TEST(Rounding, FourBitsUseAllSixteenCodesWhicheverSideIsLonger) {
  const graph::WeightLayout layout{.rows = 2, .columns = 32};
  const Tensor weight = edited(random_tensor({2, 32}), [](size_t i, float) {
    return (static_cast<float>(i % 16) - 8) * (i < 32 ? 0.25F : -0.5F);
  });
  const quant::ErrorModel model = quant::uniform_error_model(32);
  const quant::RoundedWeight rounded =
      round_in_blocks(weight, layout, std::span(&model, 1), {4, 32});
  for (size_t i = 0; i < 64; ++i) EXPECT_EQ(value_at(rounded, i, 32), weight.values<float>()[i]);
}

}  // namespace
}  // namespace onnxtune::test
