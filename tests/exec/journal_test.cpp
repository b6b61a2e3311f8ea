#include "exec/journal.h"

#include <gmock/gmock.h>

#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

class JournalFile : public testing::Test {
 protected:
  std::unique_ptr<exec::Journal> opened(const Json& subject = "one") const {
    auto journal = std::make_unique<exec::Journal>(
        path, [](const std::string& warning) { FAIL() << warning; });
    journal->start(subject);
    return journal;
  }

  TempFolder folder;
  fs::path path = folder.path() / "journal";
};

TEST_F(JournalFile, GivesBackEveryBit) {
  const Tensor values = random_tensor({3, 5});
  const Json fields{{"third", 1.0 / 3}, {"endless", INFINITY}, {"name", "\xff not UTF-8"}};
  opened()->put("key", {fields, {scalar(uint8_t{7}), Tensor(), values}});
  const exec::Record record = opened()->find("key").value_or(exec::Record());
  EXPECT_EQ(record.fields, fields);
  EXPECT_FALSE(record.tensors.at(1).defined());
  EXPECT_EQ(record.tensors.at(2).shape(), values.shape());
  EXPECT_EQ(elements(record.tensors.at(2)), elements(values));
}

TEST_F(JournalFile, KeepsTheWholeRecordsOfEveryTruncation) {
  std::vector<size_t> ends;
  for (const char* key : {"a", "b"}) {
    opened()->put(key, {key, {random_tensor({4})}});
    ends.push_back(fs::file_size(path));
  }
  const std::string whole(read_file(path).view);
  for (size_t size = 0; size <= whole.size(); ++size) {
    write_atomically(path, whole.substr(0, size));
    opened()->put("later", {1});
    const auto journal = opened();
    EXPECT_EQ(journal->has("a"), size >= ends[0]) << size;
    EXPECT_EQ(journal->has("b"), size >= ends[1]) << size;
    EXPECT_TRUE(journal->has("later")) << size;
  }
}

TEST_F(JournalFile, HoldsForOneSubject) {
  opened("one")->put("key", {1});
  EXPECT_EQ(opened("one")->remember("key", [] { return 2; }), 1);
  EXPECT_EQ(opened("two")->remember("key", [] { return 2; }), 2);
}

TEST_F(JournalFile, ForgetsOnlyWhatItIsToldTo) {
  const auto journal = opened();
  journal->put("large/0", {.tensors = {random_tensor({1000})}});
  journal->put("small", {1});
  journal->forget("large/");
  journal->put("later", {2});
  EXPECT_LT(fs::file_size(path), 1000U);
  EXPECT_TRUE(opened()->has("small") && opened()->has("later"));
}

TEST_F(JournalFile, OfALaterFormatIsLeftAlone) {
  opened()->put("subject", {new_document("onnxtune-journal", 2)});
  EXPECT_THAT(refusal([&] { opened(); }), testing::HasSubstr("upgrade onnxtune"));
}

}  // namespace
}  // namespace onnxtune::test
