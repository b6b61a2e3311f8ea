#include "data/image/image.h"

#include <gmock/gmock.h>

#include "data/image/image_processor.h"
#include "data/image/resize.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

std::vector<float> first_pixel(const std::string& bytes) {
  const data::Image image = data::decode_image(bytes);
  return {image.pixels.begin(), image.pixels.begin() + 3};
}

auto is_colour(const std::vector<float>& rgb) { return Pointwise(FloatNear(1.5), rgb); }

TEST(Image, EveryKindDecodesToRgb) {
  EXPECT_THAT(first_pixel(jpeg_bytes(flat_image(8, 8, {200, 100, 50}))), is_colour({200, 100, 50}));
  EXPECT_THAT(first_pixel(jpeg_bytes(flat_image(8, 8, {77}))), is_colour({77, 77, 77}));
  EXPECT_THAT(first_pixel(jpeg_bytes(flat_image(8, 8, {255, 128, 0, 200}))),
              is_colour({200, 100, 0}));
  EXPECT_THAT(first_pixel(png_bytes(flat_image(2, 2, {77}))), ElementsAre(77, 77, 77));
  EXPECT_THAT(first_pixel(png_bytes(flat_image(2, 2, {1, 2, 3, 128}))), ElementsAre(1, 2, 3));
}

TEST(Image, PngGammaIsIgnoredAsTrainingLoadersDo) {
  const std::string linear("\0\0\0\4gAMA\0\1\x86\xa0\x31\xe8\x96\x5f", 16);
  std::string bytes = png_bytes(flat_image(2, 2, {77}));
  bytes.replace(bytes.find("sRGB") - 4, 13, linear);
  EXPECT_THAT(first_pixel(bytes), ElementsAre(77, 77, 77));
}

TEST(Image, DamageIsRefusedAndNotPaintedGrey) {
  data::Image noise = flat_image(64, 64, {0, 0, 0});
  Random random(1);
  for (uint8_t& level : noise.pixels) level = static_cast<uint8_t>(random.below(256));
  for (const std::string& whole : {jpeg_bytes(noise), png_bytes(noise)}) {
    EXPECT_THAT(refusal([&] { data::decode_image(whole.substr(0, whole.size() / 2)); }),
                HasSubstr("damaged"));
  }
  EXPECT_THAT(refusal([] { data::decode_image("hello"); }), HasSubstr("is not a"));
}

TEST(Image, FollowsExifOrientation) {
  const data::Image stored{3, 2, 1, {1, 2, 3, 4, 5, 6}};
  const std::vector<std::vector<uint8_t>> shown{
      {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
      {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (unsigned i = 0; i < shown.size(); ++i)
    EXPECT_EQ(upright(stored, i + 1).pixels, shown[i]) << i + 1;

  using namespace std::string_literals;
  const std::string turned =
      "\xff\xe1\0\x22"
      "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s;
  EXPECT_EQ(data::decode_image(jpeg_bytes(flat_image(16, 8, {9})).insert(2, turned)).width, 8U);
}

// The expected values are those of Pillow's Image.resize with BILINEAR.
TEST(Resize, MatchesPillow) {
  const data::Image row{8, 1, 1, {0, 255, 10, 200, 30, 90, 250, 0}};
  EXPECT_THAT(resize(row, 3, 1).pixels, ElementsAre(119, 100, 122));
  EXPECT_THAT(resize(row, 11, 1).pixels,
              ElementsAre(0, 151, 177, 19, 157, 115, 44, 87, 199, 148, 0));
}

TEST(Resize, CropsTheCentreOrPads) {
  const data::Image wide{4, 2, 1, {1, 2, 3, 4, 5, 6, 7, 8}};
  EXPECT_THAT(fit(wide, {2, 2}, {Resize::kCrop}).pixels, ElementsAre(2, 3, 6, 7));
  EXPECT_THAT(fit(wide, {4, 4}, {Resize::kLetterbox}).pixels,
              ElementsAre(114, 114, 114, 114, 1, 2, 3, 4, 5, 6, 7, 8, 114, 114, 114, 114));
}

Tensor preprocess(const std::string& input, const ImageOptions& options) {
  exec::Warnings warnings;
  const graph::Model model = make_model(text("({} x) => (float y) {{ y = Identity(x) }}", input));
  const data::ImageProcessor processor(model.graph.inputs, options, warnings);
  return processor.to_input(processor.to_pixels(flat_image(4, 4, {255, 51, 0})));
}

auto are_near(const std::vector<float>& values) { return Pointwise(FloatNear(1e-3F), values); }

TEST(Preprocess, AppliesEachPreset) {
  const auto values = [](const ImageOptions& options) {
    const std::vector<float> all = elements(preprocess("float[N, 3, 2, 2]", options));
    return std::vector{all[0], all[4], all[8]};
  };
  EXPECT_THAT(values({Preprocess::kRaw}), are_near({255, 51, 0}));
  EXPECT_THAT(values({Preprocess::kUnit}), are_near({1, 0.2, 0}));
  EXPECT_THAT(values({Preprocess::kInception}), are_near({1, -0.6, -1}));
  EXPECT_THAT(values({Preprocess::kCaffe}), are_near({-104, -66, 132}));
  EXPECT_THAT(values({Preprocess::kImagenet}), are_near({2.2489, -1.1429, -1.8044}));
  EXPECT_THAT(values({.preprocess = Preprocess::kImagenet, .bgr = true}),
              are_near({-1.8044, -1.1429, 2.2489}));
  EXPECT_THAT(values({Preprocess::kRaw, {5, 1, 0}, {2}}), are_near({125, 25, 0}));
}

TEST(Preprocess, TakesTheLayoutFromTheModel) {
  EXPECT_THAT(elements<uint8_t>(preprocess("uint8[1, 2, 1, 3]", {Preprocess::kRaw})),
              ElementsAre(255, 51, 0, 255, 51, 0));
  const Tensor grey = preprocess("float[1, 2, 2]", {Preprocess::kRaw});
  EXPECT_THAT(grey.shape(), ElementsAre(1, 2, 2));
  EXPECT_THAT(elements(grey), testing::Each(106));
}

TEST(Preprocess, PicturesHaveOnlyTheirColours) {
  const Tensor masked(Shape{1, 1, 2, 4}, std::vector<uint8_t>{1, 2, 3, 255, 4, 5, 6, 0});
  EXPECT_THAT(data::first_image(masked).pixels, ElementsAre(1, 2, 3, 4, 5, 6));
  const Tensor grey(Shape{2, 1, 2, 2}, std::vector<uint8_t>{1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_THAT(data::first_image(grey).pixels, ElementsAre(1, 3));
}

TEST(Preprocess, NeverGuesses) {
  EXPECT_THAT(refusal([] { preprocess("float[1, 3, 8, 8]", {}); }), HasSubstr("need --preprocess"));
  EXPECT_THAT(refusal([] { preprocess("float[1, 3, 8, 3]", {Preprocess::kRaw}); }),
              HasSubstr("not clearly an image"));
  EXPECT_THAT(refusal([] { preprocess("float[1, 3, 8, 8]", {Preprocess::kUnit, {123}}); }),
              HasSubstr("0..255"));
  EXPECT_THAT(refusal([] { preprocess("float[1, 3, 8, 8]", {Preprocess::kRaw, {}, {0.25F}}); }),
              HasSubstr("--preprocess unit"));
  EXPECT_THAT(refusal([] { preprocess("float[1, 1, 8, 8]", {Preprocess::kImagenet}); }),
              HasSubstr("1 channel"));
  EXPECT_THAT(refusal([] { preprocess("uint8[1, 3, 8, 8]", {Preprocess::kUnit}); }),
              HasSubstr("--preprocess raw"));
}

}  // namespace
}  // namespace onnxtune::test
