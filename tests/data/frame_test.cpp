#include <gmock/gmock.h>

#include "data/dataset.h"
#include "exec/context.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

class Frames : public testing::Test {
 protected:
  /// Black, with a white patch whose centre is (100, 40).
  void write_patch(size_t width, size_t height) const {
    data::Image image = flat_image(width, height, {0, 0, 0});
    for (size_t y = 30; y < 50; ++y) std::fill_n(&image.pixels[(y * width + 90) * 3], 20 * 3, 255);
    write_atomically(file, png_bytes(image));
  }

  data::Dataset open(const std::string& shape, const ImageOptions& images) {
    model = make_model(text("(float[{}] x) => (float y) {{ y = Identity(x) }}", shape));
    return {{data::list_samples({folder.path()}, model.graph.inputs, images, context.warnings)},
            {},
            0,
            context.warnings};
  }

  ImageOptions configured(const std::string& name, const std::string& keys) const {
    const fs::path config = folder.path() / "preprocessor_config.json";
    write_atomically(config,
                     text(R"({{"image_processor_type": "{}ImageProcessor", {}}})", name, keys));
    return {.config = config};
  }

  static data::Frame frame_in(const data::Dataset& data) {
    return data::frame_of(data.example(0).truth).value_or(data::Frame());
  }

  /// The frame must say where the patch really lands.
  static void expect_patch_in_frame(const data::Dataset& data) {
    const data::Frame frame = frame_in(data);
    const data::Image seen = data.picture(0).value_or(data::Image());
    EXPECT_EQ(frame.input_width, seen.width);
    EXPECT_EQ(frame.input_height, seen.height);
    std::array<double, 3> sums{};
    for (size_t y = 0; y < seen.height; ++y) {
      for (size_t x = 0; x < seen.width; ++x) {
        if (seen.pixels[(y * seen.width + x) * 3] < 160) continue;
        sums = {sums[0] + static_cast<double>(x) + 0.5, sums[1] + static_cast<double>(y) + 0.5,
                sums[2] + 1};
      }
    }
    // YOLO maps boxes by its ratio, although it cuts the resized sides to whole pixels.
    EXPECT_NEAR(sums[0] / sums[2], frame.left + 100 * frame.scale_x, 1);
    EXPECT_NEAR(sums[1] / sums[2], frame.top + 40 * frame.scale_y, 1);
  }

  TempFolder folder;
  fs::path file = folder.path() / "a.png";
  graph::Model model;
  exec::Context context;
};

TEST_F(Frames, FollowEveryPresetAndWayOfResizing) {
  using enum Preprocess;
  const std::vector<ImageOptions> all{{kImagenet},
                                      {kYolox},
                                      {kYolo},
                                      {.preprocess = kUnit, .resize = Resize::kStretch},
                                      {.preprocess = kUnit, .resize = Resize::kLetterbox},
                                      {.preprocess = kYolox, .resize = Resize::kCrop},
                                      {.preprocess = kYolox, .crop_share = 0.8}};
  write_patch(171, 113);
  for (const char* shape : {"1, 3, 96, 96", "N, 3, 64, W", "1, 70, 130, 3"}) {
    for (size_t i = 0; i < all.size(); ++i) {
      SCOPED_TRACE(text("{}, options {}", shape, i));
      expect_patch_in_frame(open(shape, all[i]));
    }
  }
}

TEST_F(Frames, FollowEveryKindOfConfig) {
  const std::vector<std::pair<std::string, std::string>> all{
      {"Detr", R"("size": {"shortest_edge": 90, "longest_edge": 120})"},
      {"Detr", R"("size": {"max_height": 80, "max_width": 80}, "pad_size": 96)"},
      {"CLIP", R"("size": 100, "crop_size": 80)"},
      {"Sam", R"("size": 100, "pad_size": 100)"},
      {"DPT", R"("size": 90, "keep_aspect_ratio": true, "do_pad": true, "size_divisor": 32)"},
      {"GLPN", R"("size_divisor": 32)"},
      {"Swin2SR", R"("size_divisor": 8)"},
      {"Donut", R"("size": {"height": 120, "width": 100})"},
      {"Owlv2", R"("size": 96)"}};
  write_patch(171, 113);
  for (const auto& [name, keys] : all) {
    SCOPED_TRACE(text("{} {}", name, keys));
    const data::Dataset data = open("N, C, H, W", configured(name, keys));
    expect_patch_in_frame(data);
    EXPECT_EQ(frame_in(data).width, 171);
    EXPECT_EQ(frame_in(data).height, 113);
  }
}

TEST_F(Frames, HaveTheRatioByWhichYoloMapsBoxesBack) {
  write_patch(200, 109);  // 34.88 rows at the model's size.
  const data::Frame corner = frame_in(open("1, 3, 64, 64", {Preprocess::kYolox}));
  EXPECT_THAT((std::array{corner.scale_x, corner.scale_y, corner.left, corner.top}),
              testing::ElementsAre(0.32, 0.32, 0, 0));
  const data::Frame centre = frame_in(open("1, 3, 64, 64", {Preprocess::kYolo}));
  EXPECT_THAT((std::array{centre.scale_x, centre.scale_y, centre.left, centre.top}),
              testing::ElementsAre(0.32, 0.32, 0, 14));
}

TEST_F(Frames, AreOfTheUprightImage) {
  // An APP1 segment with one tag: orientation 6.
  const std::string exif(
      "\xff\xe1\0\x1e"
      "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0",
      32);
  write_atomically(file, jpeg_bytes(flat_image(40, 16, {9, 9, 9})).insert(2, exif));
  const data::Frame frame = frame_in(open("1, 3, 8, 8", {Preprocess::kYolo}));
  EXPECT_EQ(frame.width, 16);
  EXPECT_EQ(frame.height, 40);
}

TEST_F(Frames, AreAbsentWhereNoOneMappingHolds) {
  write_patch(171, 113);
  const ImageOptions turning =
      configured("Donut", R"("size": {"height": 120, "width": 100}, "do_align_long_axis": true)");
  EXPECT_FALSE(data::frame_of(open("N, C, H, W", turning).example(0).truth));
  fs::copy_file(file, folder.path() / "b.png");
  EXPECT_FALSE(data::frame_of(open("2, 3, 8, 8", {Preprocess::kYolo}).example(0).truth));
}

}  // namespace
}  // namespace onnxtune::test
