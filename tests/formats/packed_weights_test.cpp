#include <gtest/gtest.h>

#include "exec/context.h"
#include "formats/analyse.h"
#include "formats/lower.h"
#include "graph/save.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

struct Packed {
  Tensor by_runtime;
  Tensor here;
  double bits;  ///< Of the file, for each weight.
};

Packed packed(const std::string& node, const Tensor& weight, Format format) {
  exec::Context context({.jobs = 1});
  auto [network, space] = formats::analyse(
      make_model(text("(float[] x) => (float[] y) {{ y = {}(x, w) }}", node), {{"w", weight}}));
  space.allow_only(0, {&format, 1}, "not under test");
  const formats::Encodings encodings =
      encode(network, space, no_statistics(network), context.executor);
  const graph::Model model = lower(network, encodings, {format});
  return {run(extract(model, {}, {"w"}), {})[0].detached(),
          lower(network, encodings, {format}, formats::Unpacking::kHere).graph.constants.at("w"),
          8.0 * static_cast<double>(serialized_size(model)) / static_cast<double>(weight.size())};
}

std::vector<Format> packed_formats() {
  std::vector<Format> formats = quantized_formats();
  std::erase_if(formats, [](Format format) { return !info_of(format).is_packed(); });
  return formats;
}

TEST(PackedWeights, EachWidthIsWithinFiveDecibelsOfTheBestOfItsSize) {
  const Tensor weight = random_tensor({384, 1260});
  for (const Format format : packed_formats()) {
    const auto [by_runtime, here, bits] = packed("MatMul", weight, format);
    // Normal values take 6.02 dB for each bit at best, and with one scale for each channel about 7
    // less.
    EXPECT_GT(sqnr_db(weight, by_runtime), 6.02 * bits - 4.9) << to_string(format) << " " << bits;
    EXPECT_NEAR(bits, info_of(format).bits, 1) << to_string(format);
  }
}

TEST(PackedWeights, TheRuntimeUnpacksEveryLayoutAsWeDo) {
  const std::vector<std::pair<std::string, Shape>> layers{
      {"MatMul", {96, 13}},
      {"MatMul", {3, 64, 7}},
      {"MatMul", {48}},
      {"Gemm <transB = 1>", {700, 192}},
      {"Conv", {11, 8, 3, 3}},
      {"Conv <group = 9>", {9, 1, 3, 3}},
      {"Conv <group = 2>", {6, 64, 1}},
      {"ConvTranspose <group = 2>", {32, 5, 2, 2}}};
  for (const auto& [node, shape] : layers) {
    for (const Format format : packed_formats()) {
      SCOPED_TRACE(text("{} {} {}", node, to_string(shape), to_string(format)));
      const Tensor weight = random_tensor(shape);
      const auto [by_runtime, here, bits] = packed(node, weight, format);
      ASSERT_EQ(by_runtime.shape(), shape);
      EXPECT_GT(sqnr_db(here, by_runtime), 100);
      EXPECT_GT(sqnr_db(weight, here), 6 * info_of(format).bits - 10);
    }
  }
}

TEST(PackedWeights, NoFieldWrapsAroundAtTheEndsOfItsRange) {
  for (const float size : {1e-12F, 1.0F, 1e14F}) {
    // Channels of zeros, of one value, of both extremes, and with one outlier.
    const Tensor weight = edited(random_tensor({60, 64}), [&](size_t at, float value) {
      const std::array kinds{0.0F, 1.0F, -1.0F, value > 0 ? 1.0F : -1.0F,
                             at % 64 == 3 ? 1 : value / 1e4F};
      return size * kinds.at(at / 64 % 5);
    });
    for (const Format format : packed_formats()) {
      const Tensor got = packed("Gemm <transB = 1>", weight, format).by_runtime;
      for (size_t i = 0; i < weight.size(); ++i) {
        ASSERT_NEAR(got.values<float>()[i], weight.values<float>()[i],
                    size * (i / 64 % 5 == 0 ? 1e-4 : std::exp2(2 - info_of(format).bits) + 0.01))
            << to_string(format) << " at " << i;
      }
    }
  }
}

}  // namespace
}  // namespace onnxtune::test
