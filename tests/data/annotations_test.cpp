#include <gmock/gmock.h>
#include <png.h>

#include <ranges>
#include <set>

#include "data/dataset.h"
#include "exec/context.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Images a, b and c, with the ids 1 to 3, and the categories 7 and 3.
std::string coco_file(const std::string& annotations) {
  return text(R"({{"annotations": [{}], "info": {{"images": [1]}},
      "categories": [{{"id": 7, "name": "dog"}}, {{"id": 3, "name": "cat"}}],
      "images": [{{"id": 1, "file_name": "a.png", "width": 40, "height": 20}},
                 {{"id": 2, "file_name": "b.png"}}, {{"id": 3, "file_name": "c.png"}}]}})",
              annotations);
}

std::string coco_box(const std::string& numbers, int category = 7, int image = 1) {
  return text(R"({{"id": 55, "image_id": {}, "category_id": {}, "bbox": [{}]}})", image, category,
              numbers);
}

std::string voc_file(const std::string& name, const std::string& more = "") {
  return text(R"(<annotation><size><width>40</width><height>20</height></size><object>
      <part><name>hand</name><bndbox><xmin>5</xmin></bndbox></part><name>{}</name>{}
      <bndbox><xmin>1</xmin><ymin>3</ymin><xmax>40</xmax><ymax>10</ymax></bndbox>
      </object></annotation>)",
              name, more);
}

/// 40 by 20, all of one number. PNG_FORMAT_LINEAR_Y has 16 bits.
std::string mask_png(png_uint_32 format, uint16_t number) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = 40,
                .height = 20,
                .format = format,
                .colormap_entries = 4};
  const std::vector<uint16_t> wide(800, number);
  const std::vector<uint8_t> narrow(800, number);
  const std::array<uint8_t, 12> palette{0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0};
  std::string bytes(4096, '\0');
  png_alloc_size_t size = bytes.size();
  const void* pixels =
      format == PNG_FORMAT_LINEAR_Y ? static_cast<const void*>(wide.data()) : narrow.data();
  png_image_write_to_memory(&png, bytes.data(), &size, 0, pixels, 0, palette.data());
  return bytes.substr(0, size);
}

class Annotations : public testing::Test {
 protected:
  fs::path at(const std::string& name) const { return folder.path() / name; }
  void write(const std::string& name, const std::string& contents) const {
    write_atomically(at(name), contents);
  }

  /// 40 by 20, each named by one of `letters`.
  void images(const std::string& where, std::string_view letters = "abc") {
    for (const char letter : letters)
      write(text("{}/{}.png", where, letter), png_bytes(flat_image(40, 20, {level += 9})));
  }

  data::Dataset open(const std::string& source, const std::string& labels = "",
                     DataOptions options = {}) {
    options.source = {at(source)};
    if (!labels.empty()) options.labels = at(labels);
    options.images.preprocess = Preprocess::kYolo;
    options.independent = true;
    return {options, model.graph.inputs, 0, context.executor, context.warnings};
  }

  std::string refused(const std::string& source, const std::string& labels,
                      const DataOptions& options = {}) {
    return refusal([&] { open(source, labels, options); });
  }

  /// "a: 0 2 40 8 1 0" for each sample; "a?" without boxes.
  static std::vector<std::string> boxes(const data::Dataset& data) {
    std::vector<std::string> samples;
    for (size_t i = 0; i < data.size(); ++i) {
      const data::Example& example = data.example(i);
      std::string line = fs::path(example.name).stem();
      line += example.truth.contains(data::kBoxesField) ? ":" : "?";
      for (const double value : data::field_of<double>(example.truth, data::kBoxesField))
        line += text(" {:g}", value);
      samples.push_back(line);
    }
    return samples;
  }

  static std::string categories(const data::Dataset& data) {
    std::vector<std::string> all;
    for (const data::Category& one : data.categories())
      all.push_back(text("{}={}", one.id.value_or(-1), one.name));
    return join(all, " ");
  }

  TempFolder folder;
  uint8_t level = 0;
  graph::Model model = make_model("(float[N, 3, 8, 8] x) => (float y) { y = Identity(x) }");
  exec::Context context;
};

TEST_F(Annotations, CocoGivesBoxesAndLeavesOutTheImagesThatItLacks) {
  images("set", "0abc");
  write("all.json", coco_file(coco_box("-0.5, 2, 41.5, 8") + R"(, {"image_id": "3", "iscrowd": 1,
      "segmentation": {"counts": [1, 2], "bbox": [9]}, "category_id": 3.0, "bbox": [1, 2, 3, 0]})"));
  const data::Dataset data = open("set", "all.json");
  EXPECT_THAT(boxes(data), ElementsAre("a: -0.5 2 41.5 8 1 0", "b:", "c: 1 2 3 0 0 1"));
  EXPECT_EQ(data.example(1).truth.at(data::kBoxesField).shape(), (Shape{0, 6}));
  EXPECT_EQ(categories(data), "3=cat 7=dog");
  EXPECT_TRUE(data::frame_of(data.example(0).truth));
  EXPECT_FALSE(data.labels_found_beside());
  EXPECT_THAT(context.warnings.all(),
              testing::Contains(AllOf(HasSubstr("without a label"), HasSubstr("0.png"))));
}

TEST_F(Annotations, CocoNamesMayBePathsOfAnotherMachine) {
  images("set");
  std::string contents = coco_file(coco_box("1, 2, 3, 4"));
  for (const char* name : {"a.png", "b.png", "c.png"})
    contents.replace(contents.find(name), 5, text(R"(C:\\work\\{}.jpg)", name[0]));
  write("all.json", contents);
  EXPECT_THAT(boxes(open("set", "all.json")), ElementsAre("a: 1 2 3 4 1 0", "b:", "c:"));
}

TEST_F(Annotations, WhatIsWrongWithACocoFileIsNamed) {
  images("set");
  const auto changed = [](const std::string& from, const std::string& to) {
    std::string contents = coco_file("");
    return contents.replace(contents.rfind(from), from.size(), to);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {coco_file(coco_box("30, 2, 12, 8")),
       "annotation 55: the box from (30, 2) to (42, 10) reaches outside"},
      {coco_file(coco_box("1, -2, 3, 4")), "a.png, which is 40x20"},
      {coco_file(coco_box("9, 2, -3, 4")), "negative size, -3x4"},
      {coco_file(coco_box("1, 2, 3")), R"(annotation 55 has no "bbox" of four numbers)"},
      {coco_file(coco_box("1, 2, 3, 4", 8)), "is of category 8"},
      {coco_file(coco_box("1, 2, 3, 4", 7, 9)), "is of image 9"},
      {coco_file("").substr(0, 60), "is not valid JSON"},
      {changed("40", "80"), "is for 80x20 pixels"},
      {changed(R"(40, "height": 20)", R"(20, "height": 40)"), "EXIF"},
      {changed("40", "4.5"), "no whole number"},
      {changed(R"("id": 2)", R"("id": 1)"), "two images with the id 1"},
      {changed(R"("id": 7)", R"("id": 3)"), "two categories with the id 3"},
      {changed("file_name", "name"), R"(entry 3 of "images" has no "file_name")"},
      {changed("c.png", "b.png"), "both 'b.png' and 'b.png' fit"},
      {changed("annotations", "notes"), R"(has no list "annotations")"}};
  for (const auto& [contents, cause] : cases) {
    write("all.json", contents);
    EXPECT_THAT(refused("set", "all.json"), AllOf(HasSubstr("all.json: "), HasSubstr(cause)));
  }
  images("set", "xyz");
  write("all.json", coco_file(""));
  EXPECT_THAT(refused("set", "all.json"), HasSubstr("3 of the 6 samples have none"));
}

TEST_F(Annotations, YoloGivesBoxesAndPolygons) {
  images("set");
  write("txt/a.txt",
        "\xef\xbb\xbf"
        "2 0.5 0.25 0.5 0.5\r\n\r\n0\t0.1 0.9  0.6 0.2 0.35 1.0\r\n");
  write("txt/b.txt", "");
  const data::Dataset data = open("set", "txt");
  EXPECT_THAT(boxes(data), ElementsAre("a: 10 0 20 10 2 0 4 4 20 16 0 0", "b:", "c:"));
  EXPECT_EQ(categories(data), "0= 1= 2=");
  write("data.yaml", "names:\n  0: ant\n  1: 'bee'\n  2: no\n  3: dog\n");
  EXPECT_EQ(categories(open("set", "txt")), "0=ant 1=bee 2=no 3=dog");
  write("txt/classes.txt", "x\r\ntraffic light\r\nz\r\n");
  EXPECT_EQ(categories(open("set", "txt")), "0=x 1=traffic light 2=z");
}

TEST_F(Annotations, WhatIsWrongWithAYoloFileIsNamed) {
  images("set");
  write("txt/classes.txt", "cat\ndog\n");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0 0.5 0.5 0.1", "has 4 numbers"},
      {"0 0.5 0.5 0.1 0.1 0.9", "has 6 numbers"},
      {"0 0,5 0.5 0.1 0.1", "'0,5' is not a number"},
      {"0 nan 0.5 0.1 0.1", "'nan' is not a number"},
      {"0.5 0.5 0.5 0.1 0.1", "0.5 is not a class number"},
      {"0 20 10 4 4", "has 20, and YOLO's coordinates are shares"},
      {"0 0.9 0.5 0.4 0.1", "the box from (28, 9) to (44, 11) reaches outside"},
      {"2 0.5 0.5 0.1 0.1", "has class 2, and"}};
  for (const auto& [row, cause] : cases) {
    write("txt/a.txt", "1 0.5 0.5 1 1\n" + row);
    EXPECT_THAT(refused("set", "txt"), HasSubstr("a.txt: line 2: " + cause));
  }
  write("other/z.txt", "");
  EXPECT_THAT(refused("set", "other"), HasSubstr("holds no .txt, .xml or .png file that is named"));
}

TEST_F(Annotations, VocCornersCountFromOne) {
  images("JPEGImages", "abcd");
  write("Annotations/a.xml", voc_file("dog"));
  write("Annotations/b.xml", voc_file("cat", "<difficult>1</difficult>"));
  write("Annotations/d.xml", "<annotation/>");
  const data::Dataset data = open("JPEGImages");
  EXPECT_THAT(boxes(data), ElementsAre("a: 0 2 40 8 1 0", "b: 0 2 40 8 0 1", "d:"));
  EXPECT_EQ(categories(data), "-1=cat -1=dog");
}

TEST_F(Annotations, WhatIsWrongWithAVocFileIsNamed) {
  images("set", "a");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"<annotation>\n<object></annotation>", "is not valid XML: line 2"},
      {"<annotations/>", "has no <annotation>"},
      {voc_file(""), "object 1: has no <name>"},
      {voc_file("caf\xe9"), "object 1: its <name> is not UTF-8"},
      {voc_file("cat", "<bndbox/>"), "object 1: has no <xmin>"},
      {voc_file("cat", "<bndbox><xmin>left</xmin></bndbox>"), "object 1: has 'left' as <xmin>"}};
  for (const auto& [contents, cause] : cases) {
    write("xml/a.xml", contents);
    EXPECT_THAT(refused("set", "xml"), HasSubstr("a.xml: " + cause));
  }
}

TEST_F(Annotations, AMaskGivesTheNumbersThatItStores) {
  images("images", "abcdefghi");
  write("masks/a.png", mask_png(PNG_FORMAT_RGB_COLORMAP, 3));
  write("masks/b.png", mask_png(PNG_FORMAT_GRAY, 255));
  write("masks/c.png", mask_png(PNG_FORMAT_LINEAR_Y, 300));
  write("masks/d.png", png_bytes(flat_image(40, 20, {7, 7, 7, 255})));
  const data::Dataset data = open("", "masks");
  ASSERT_EQ(data.size(), 4U);
  for (const auto [sample, number] : std::views::enumerate(std::array{3, 255, 300, 7})) {
    const Tensor mask = data.example(sample).read_mask();
    EXPECT_EQ(mask.shape(), (Shape{20, 40}));
    EXPECT_THAT(mask.values<uint16_t>(), testing::Each(number));
  }
  write("masks/d.png", png_bytes(flat_image(40, 20, {7, 7, 8})));
  EXPECT_THAT(refused("images", "masks"), HasSubstr("d.png: holds colours"));
  write("masks/d.png", png_bytes(flat_image(40, 21, {7})));
  EXPECT_THAT(refused("images", "masks"), HasSubstr("d.png: is for 40x21 pixels"));
  EXPECT_THAT(refused("images", "images"), HasSubstr("cannot be its own mask"));
}

TEST_F(Annotations, AreFoundWhereConventionPutsThem) {
  const std::string coco = coco_file(coco_box("0, 2, 40, 8", 3));
  const std::string yolo = "0 0.5 0.3 1 0.4";
  const std::vector<std::array<std::string, 3>> layouts{
      {"1/images/val", "1/labels/val/a.txt", yolo},
      {"2/valid/images", "2/valid/labels/a.txt", yolo},
      {"3/valid", "3/valid/_annotations.coco.json", coco},
      {"4/val2017", "4/annotations/instances_val2017.json", coco},
      {"5/images/default", "5/annotations/instances_default.json", coco}};
  for (const auto& [source, file, contents] : layouts) {
    images(source);
    write(file, contents);
    const data::Dataset data = open(source);
    EXPECT_THAT(boxes(data), ElementsAre("a: 0 2 40 8 0 0", "b:", "c:")) << source;
    EXPECT_TRUE(data.labels_found_beside());
    EXPECT_THAT(boxes(open(source, "", {.no_labels = true})), ElementsAre("a?", "b?", "c?"));
  }
  write("1/labels/val/a.txt", "a photograph");
  EXPECT_THAT(refused("1/images/val", ""),
              AllOf(HasSubstr("a.txt: line 1"), HasSubstr("no-labels")));
  images("3/valid", "xyz");
  EXPECT_FALSE(open("3/valid").labels_found_beside());
  EXPECT_THAT(context.warnings.all(), testing::Contains(HasSubstr("are not used: 3 of the 6")));
}

TEST_F(Annotations, ADataYamlGivesItsValidationImagesAndItsNames) {
  images("train/images", "xyz");
  images("valid/images");
  write("valid/labels/a.txt", "1 0.5 0.3 1 0.4");
  write("val.txt", "./valid/images/a.png\n./valid/images/b.png\n./valid/images/c.png\n");
  for (const char* paths :
       {"val: ../valid/images", "path: valid\nval: [images]", "path: /gone\nval: val.txt"}) {
    write("pets.yaml", text("train: train/images\n{}\nnames: [cat, dog]\n", paths));
    const data::Dataset data = open("pets.yaml");
    EXPECT_THAT(boxes(data), ElementsAre("a: 0 2 40 8 1 0", "b:", "c:")) << paths;
    EXPECT_EQ(categories(data), "0=cat 1=dog");
  }
  EXPECT_EQ(categories(open("valid/images", "pets.yaml")), "0=cat 1=dog");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"train: x", "has no 'val'"},
      {"val: gone", "gone, which is not there"},
      {"val: [a", "is not valid YAML: line 1"},
      {"- a", "is not the data.yaml"},
      {"val: valid\nnames: {cat: 0}", "its 'names' must be"}};
  for (const auto& [contents, cause] : cases) {
    write("pets.yaml", contents);
    EXPECT_THAT(refused("pets.yaml", ""), AllOf(HasSubstr("pets.yaml: "), HasSubstr(cause)));
  }
}

TEST_F(Annotations, AllSplitsShareTheirCategories) {
  for (const auto& [split, name] : {std::pair("train", "dog"), {"val", "cat"}, {"more", "emu"}}) {
    images(text("{}/JPEGImages", split), "a");
    write(text("{}/Annotations/a.xml", split), voc_file(name));
  }
  images("more/JPEGImages", "b");
  const DataOptions others{.calibration_data = {at("more")}, .holdout_data = {at("val")}};
  EXPECT_THAT(boxes(open("train", "", others)),
              ElementsAre("a: 0 2 40 8 1 0", "a: 0 2 40 8 0 0", "a: 0 2 40 8 2 0", "b?"));
  EXPECT_THAT(refused("train", "train/Annotations", others), HasSubstr("'a' fits both"));
  write("val/JPEGImages/_annotations.coco.json", coco_file(""));
  EXPECT_THAT(refused("train", "", others),
              HasSubstr("is COCO, and the other samples' labels are VOC"));
  std::string renamed = coco_file("");
  write("train/JPEGImages/_annotations.coco.json", renamed.replace(renamed.find("dog"), 3, "emu"));
  EXPECT_THAT(refused("train", "", others), HasSubstr("category 7 is 'dog', and 'emu'"));
}

TEST_F(Annotations, OneSplitsFileIsNotTakenForAnothers) {
  images("images/train");
  images("images/val");
  write("labels/train/a.txt", "0 0.5 0.3 1 0.4");
  write("labels/val/b.txt", "0 0.5 0.3 1 0.4");
  EXPECT_THAT(boxes(open("images/val", "labels")), ElementsAre("a:", "b: 0 2 40 8 0 0", "c:"));
}

TEST_F(Annotations, CountInTheHash) {
  images("set");
  std::set<std::string> hashes;
  for (const char* row : {"0 0.5 0.5 1 1", "0 0.5 0.5 1 0.9"}) {
    write("txt/a.txt", row);
    hashes.insert(open("set", "txt").hash());
  }
  write("txt/classes.txt", "cat");
  hashes.insert(open("set", "txt").hash());
  for (const uint16_t number : {1, 2}) {
    for (const char* name : {"masks/a.png", "masks/b.png", "masks/c.png"})
      write(name, mask_png(PNG_FORMAT_GRAY, number));
    hashes.insert(open("set", "masks").hash());
  }
  EXPECT_EQ(hashes.size(), 5U);
}

TEST_F(Annotations, NeedImageFilesOneAtATime) {
  images("set");
  write("all.json", coco_file(""));
  write("x.npy", npy_bytes(Tensor({3, 8, 8, 3}, std::vector<uint8_t>(576, 9))));
  EXPECT_THAT(refused("x.npy", "all.json"), HasSubstr("go with image files"));
  model = make_model("(float[3, 3, 8, 8] x) => (float y) { y = Identity(x) }");
  EXPECT_THAT(refused("set", "all.json"), HasSubstr("one image at a time, not 3"));
}

}  // namespace
}  // namespace onnxtune::test
