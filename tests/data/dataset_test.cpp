#include "data/dataset.h"

#include <gmock/gmock.h>

#include <set>

#include "base/indices.h"
#include "base/random.h"
#include "data/test_data.h"
#include "exec/context.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

data::Samples all_of(const data::Splits& splits) {
  std::set<size_t> all;
  for (const data::Samples* part : {&splits.calibration, &splits.search, &splits.held_out}) {
    all.insert(part->begin(), part->end());
  }
  return {all.begin(), all.end()};
}

TEST(Splits, AreDisjointCompleteAndSeeded) {
  for (const size_t count : {3, 4, 16, 100, 800, 20000}) {
    const data::Splits splits = data::split({.search = indices(count)}, 5);
    EXPECT_EQ(all_of(splits), indices(count));
    EXPECT_EQ(splits.calibration.size() + splits.search.size() + splits.held_out.size(), count);
    EXPECT_FALSE(splits.calibration.empty() || splits.search.empty() || splits.held_out.empty());
  }
  const auto held_out = [](uint64_t seed) {
    return data::split({.search = indices(800)}, seed).held_out;
  };
  EXPECT_EQ(held_out(1), held_out(1));
  EXPECT_NE(held_out(1), held_out(2));
  EXPECT_EQ(held_out(1).size(), 400U);
}

TEST(Subsets, AreTheStartOfAShuffle) {
  for (const size_t total : {1, 7, 1000}) {
    for (const size_t count : {1, 5, 999}) {
      std::vector<size_t> expected = indices(total);
      shuffle(expected, ~uint64_t{3});
      expected.resize(std::min(count, total));
      std::ranges::sort(expected);
      EXPECT_EQ(data::choose_subset(total, count, 3), expected);
    }
  }
  EXPECT_THAT(data::choose_subset(size_t{1} << 40U, 9, 3), testing::SizeIs(9));
}

class Data : public testing::Test {
 protected:
  fs::path at(const std::string& name) const { return folder.path() / name; }

  void image(const std::string& name, uint8_t level) const {
    write_atomically(at(name), png_bytes(flat_image(3, 3, {level})));
  }

  data::Dataset open(const std::string& inputs, const DataOptions& options) {
    const graph::Model model = make_model(text("({}) => (float y) {{ y = Identity(x) }}", inputs));
    return {options, model.graph.inputs, context.seed(), context.executor, context.warnings};
  }

  data::Dataset open_images(DataOptions options) {
    options.images.preprocess = Preprocess::kRaw;
    return open("float[N, 1, 2, 2] x", options);
  }

  /// "first value:first label" for each sample.
  static std::vector<std::string> contents(const data::Dataset& data) {
    std::vector<std::string> samples;
    for (const size_t i : all_of(data.splits())) {
      samples.push_back(text("{}:{}", data.feed(i)[0].values<float>()[0],
                             data::classes_of(data.example(i).truth).empty()
                                 ? -1
                                 : data::classes_of(data.example(i).truth)[0]));
    }
    return samples;
  }

  TempFolder folder;
  exec::Context context;
};

TEST_F(Data, ClassFoldersGiveLabelsAndStrayFilesAreIgnored) {
  image("set/val/dog/more/b.PNG", 1);
  image("set/val/cat/a.jpg", 2);
  for (const char* stray : {"set/.DS_Store", "set/val/cat/._a.jpg", "set/val/Thumbs.db"}) {
    write_atomically(at(stray), "junk");
  }
  fs::create_directory_symlink(at("set"), at("set/val/loop"));
  EXPECT_THAT(contents(open_images({.source = {at("set")}})), ElementsAre("2:0", "1:1"));
  EXPECT_THAT(context.warnings.all(), ElementsAre());
}

TEST_F(Data, AListNamesFilesRelativeToItself) {
  image("img/a.png", 1);
  image("img/b.png", 2);
  write_atomically(at("list.txt"), "img\\b.png 7.0\n./img/a.png 3\nimg/gone.png 1\n");
  EXPECT_THAT(contents(open_images({.source = {at("list.txt")}})), ElementsAre("2:7", "1:3"));
  EXPECT_THAT(context.warnings.all(), ElementsAre(HasSubstr("gone.png: no such file")));
}

TEST_F(Data, ALabelFileIsMatchedByName) {
  image("img/a.png", 1);
  image("img/b.png", 2);
  const DataOptions options{.source = {at("img")}, .labels = at("labels.csv")};
  for (const char* labels : {"b.png,5\nother/a.png,4\n", "id,label\nb,5\na,4\n"}) {
    write_atomically(options.labels, labels);
    EXPECT_THAT(contents(open_images(options)), ElementsAre("1:4", "2:5"));
  }
  write_atomically(options.labels, "a.png,4\n");
  EXPECT_THAT(refusal([&] { open_images(options); }), HasSubstr("no label for"));
  write_atomically(options.labels, "a.png,4\na.png,3\nb.png,1\n");
  EXPECT_THAT(refusal([&] { open_images(options); }), HasSubstr("more than one class"));
}

TEST_F(Data, ASampleNeverBorrowsAnothersLabel) {
  image("img/a/0.png", 1);
  image("img/b/0.png", 2);
  const DataOptions options{.source = {at("img")}, .labels = at("labels.csv")};
  write_atomically(options.labels, "a/0.png,4\n");
  EXPECT_THAT(refusal([&] { open_images(options); }), HasSubstr("one row fits both"));
  write_atomically(options.labels, "4\n5\n");
  EXPECT_THAT(refusal([&] { open_images(options); }), HasSubstr("no order"));
}

TEST_F(Data, StackedArraysAreSlicedToTheModelsBatch) {
  write_npz(at("a.npz"), {{"x", Tensor({5, 1}, std::vector<double>{1, 2, 3, 4, 5})},
                          {"rate", scalar<int32_t>(8)},
                          {"labels", vector_tensor<int64_t>({9, 8, 7, 6, 5})}});
  const data::Dataset pairs = open("float[2, 1] x, int64 rate", {.source = {at("a.npz")}});
  EXPECT_THAT(contents(pairs), ElementsAre("1:9", "3:7"));
  EXPECT_THAT(elements<int64_t>(pairs.feed(1)[1]), ElementsAre(8));
  EXPECT_THAT(context.warnings.all(), ElementsAre(HasSubstr("1 sample unused")));
  EXPECT_EQ(contents(open("float[1] x, int64 rate", {.source = {at("a.npz")}})).size(), 5U);
}

TEST_F(Data, RowsWithoutALabelAreLeftOutBeforeBatchesAreMade) {
  write_npz(at("a.npz"), {{"x", Tensor({5, 1}, std::vector<float>{1, 2, 3, 4, 5})},
                          {"y", vector_tensor<float>({9, NAN, 7, 6, 5})}});
  const data::Dataset pairs = open("float[2, 1] x", {.source = {at("a.npz")}});
  EXPECT_THAT(elements<float>(pairs.feed(0)[0]), ElementsAre(1, 3));
  EXPECT_THAT(std::vector(std::from_range, data::classes_of(pairs.example(0).truth)),
              ElementsAre(9, 7));
  EXPECT_THAT(contents(pairs), ElementsAre("1:9", "4:6"));
  EXPECT_THAT(context.warnings.all(), ElementsAre(HasSubstr("a.npz[1]")));
}

TEST_F(Data, TheCallersPixelsNeedPreprocessingToo) {
  const auto pixels = [](size_t index) {
    return Arrays{{"x", Array{{1, 2, 2}, std::vector<uint8_t>(4, index == 0 ? 255 : 0)}}};
  };
  DataOptions options{.source = {.size = 2, .read = pixels}};
  EXPECT_THAT(refusal([&] { open("float[N, 1, 2, 2] x", options); }), HasSubstr("--preprocess"));
  EXPECT_THAT(contents(open_images(options)), ElementsAre("255:-1", "0:-1"));
  options.images.preprocess = Preprocess::kUnit;
  EXPECT_THAT(contents(open("float[N, 1, 2, 2] x", options)), ElementsAre("1:-1", "0:-1"));
}

TEST_F(Data, WrongArraysAreNamed) {
  write_npz(at("a.npz"), {{"p", random_tensor({4, 3})}, {"x", random_tensor({4, 3})}});
  EXPECT_THAT(refusal([&] { open("float[N, 5] x", {.source = {at("a.npz")}}); }),
              HasSubstr("shape [4, 3], but input 'x' is float32 [N, 5]"));
  EXPECT_THAT(refusal([&] { open("float[N, 3] x, float z", {.source = {at("a.npz")}}); }),
              HasSubstr("no array for input 'z'"));
}

TEST_F(Data, NonFiniteSamplesAreNamedAndSkipped) {
  write_atomically(at("a.npy"), npy_bytes(Tensor({3, 1}, std::vector<float>{1, NAN, 3})));
  EXPECT_THAT(contents(open("float[N, 1] x", {.source = {at("a.npy")}})),
              ElementsAre("1:-1", "3:-1"));
  EXPECT_THAT(context.warnings.all(), Contains(HasSubstr("a.npy[1]: input 'x' holds NaN")));
}

TEST_F(Data, HeldOutSamplesAreKeptFromTheOtherSplits) {
  for (uint8_t level = 0; level < 8; ++level) image(text("all/{}.png", level), level);
  image("test/copy.png", 3);
  const data::Dataset data = open_images({.source = {at("all")}, .holdout_data = {at("test")}});
  EXPECT_EQ(data.splits().held_out.size(), 1U);
  EXPECT_EQ(data.splits().calibration.size() + data.splits().search.size(), 7U);
  EXPECT_THAT(context.warnings.all(), ElementsAre(HasSubstr("3.png")));
}

TEST_F(Data, WithoutACacheASampleIsReadWheneverItIsFed) {
  const std::vector<ValueInfo> inputs{{"x", DataType::kFloat, fixed_dims({1})}};
  size_t reads = 0;
  const auto read = [&](size_t index) {
    ++reads;
    return Arrays{{"x", {{1}, std::vector{static_cast<float>(index)}}}};
  };
  const DataSource source{.size = 3, .read = read, .labels = {7, 8, 9}};
  const data::Dataset data({data::list_samples(source, inputs, {}, context.warnings)}, {}, 0,
                           context.warnings);
  const size_t probed = reads;
  EXPECT_LT(probed, data.size());
  EXPECT_THAT(data::classes_of(data.example(2).truth), ElementsAre(9));
  for (int pass = 0; pass < 2; ++pass) EXPECT_EQ(data.feed(2)[0].values<float>()[0], 2);
  EXPECT_EQ(reads, probed + 2);
}

TEST_F(Data, AScanSkipsWhatCannotBeReadOrIsRefused) {
  for (uint8_t level = 0; level < 5; ++level) image(text("a/{}.png", level), level);
  write_atomically(at("a/1.png"), "junk");
  const std::vector<ValueInfo> inputs{{"x", DataType::kFloat, fixed_dims({1, 1, 2, 2})}};
  const DataSource source{at("a")};
  data::Dataset data({data::list_samples(source, inputs, {Preprocess::kRaw}, context.warnings)}, {},
                     0, context.warnings);
  const auto digest = [](size_t sample, const Tensors& fields) {
    if (sample == 3) throw input_error("the fourth");
    return data::SampleDigest{{fields[0].values<uint8_t>()[0]}};
  };
  data::Samples usable = indices(data.size());
  const auto digests =
      data.scan(usable, {"test", source, inputs, digest}, context.executor, context.warnings);
  EXPECT_THAT(usable, ElementsAre(0, 2, 4));
  EXPECT_THAT(digests[4].hashes, ElementsAre(4));
  EXPECT_THAT(context.warnings.all(), ElementsAre(HasSubstr("1.png"), "skipped the fourth"));
  data.keep_only(usable);
  EXPECT_EQ(data.example(1).index, 2U);
  EXPECT_EQ(data.feed(1)[0].values<float>()[0], 2);
}

TEST_F(Data, StoredOutputsAreTruthThatIsReadOnDemand) {
  const Signature signature{{{"x", DataType::kFloat}}, {{"y", DataType::kFloat}}};
  data::write_test_set(at("set"), signature, {scalar(1.0F)}, {scalar(2.0F)});
  const data::Dataset data(
      {data::list_samples({at("set")}, signature.inputs, {}, context.warnings)}, {}, 0,
      context.warnings);
  EXPECT_EQ(data.read_truth(0, signature.outputs)[0].values<float>()[0], 2);
  fs::remove(at("set/output_0.pb"));
  EXPECT_EQ(data.feed(0)[0].values<float>()[0], 1);
  EXPECT_THAT(refusal([&] { data.read_truth(0, signature.outputs); }), HasSubstr("no output_0.pb"));
}

TEST_F(Data, TheHashFollowsWhatTheModelIsFed) {
  for (uint8_t level = 0; level < 8; ++level) image(text("a/{}.png", level), level);
  fs::copy(at("a"), at("b"));
  const std::string hash = open_images({.source = {at("a")}}).hash();
  EXPECT_EQ(open_images({.source = {at("b")}}).hash(), hash);
  EXPECT_NE(open_images({.source = {at("a")}, .images = {.mean = {1}}}).hash(), hash);
  EXPECT_EQ(contents(open_images({.source = {at("a")}, .samples = 5})).size(), 5U);
}

}  // namespace
}  // namespace onnxtune::test
