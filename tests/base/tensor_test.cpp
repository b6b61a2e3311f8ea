#include "base/tensor.h"

#include <gmock/gmock.h>

#include <atomic>

#include "base/tensor_store.h"
#include "exec/context.h"
#include "support/files.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Tensor, ConvertsOnlyWhatAnIntegerTypeHolds) {
  const Tensor whole = vector_tensor<double>({0, 1, 255});
  EXPECT_THAT(elements<uint8_t>(convert(whole, DataType::kUint8)), ElementsAre(0, 1, 255));
  EXPECT_THAT(refusal([&] { convert(whole, DataType::kInt8); }), HasSubstr("255 does not fit"));
  EXPECT_THAT(refusal([&] { convert(whole, DataType::kBool); }), HasSubstr("bool"));
  EXPECT_THAT(refusal([] { convert(scalar(0.5F), DataType::kInt64); }), HasSubstr("0.5"));
  EXPECT_THAT(refusal([] { convert(scalar(NAN), DataType::kInt32); }), HasSubstr("nan"));
}

TEST(Tensor, SizesThatOverflowAreNotSizes) {
  EXPECT_EQ(checked_byte_size({3, 4}, 4), 48U);
  EXPECT_FALSE(checked_byte_size({int64_t{1} << 62U, 4}, 4));
  EXPECT_FALSE(checked_byte_size({-1}, 4));
}

TEST(TensorStore, GivesBackWhatItSpilled) {
  TensorStore store(1000);
  for (size_t key = 0; key < 10; ++key) store.put(key, {random_tensor({10, 10}, key), Tensor()});
  for (size_t key = 0; key < 10; ++key) {
    const Tensors back = store.get(key);
    EXPECT_THAT(back[0].shape(), ElementsAre(10, 10));
    EXPECT_EQ(back[0].bytes(), random_tensor({10, 10}, key).bytes());
    EXPECT_FALSE(back[1].defined());
  }
}

TEST(Context, RunsEveryIndexOnceAndReportsTheFirstFailure) {
  const exec::Context context({.jobs = 4});
  std::atomic<size_t> sum = 0;
  context.executor.parallel_for(1000, [&](size_t i) { sum += i; });
  EXPECT_EQ(sum, 499500U);
  const auto fail_from_seven = [](size_t i) {
    if (i >= 7) throw input_error("{}", i);
  };
  EXPECT_EQ(refusal([&] { context.executor.parallel_for(100, fail_from_seven); }), "7");
}

TEST(Text, MessagesStayOnOneLine) {
  EXPECT_STREQ(input_error("{}", "a\nb\x1b[2J").what(), "a b [2J");
  EXPECT_EQ(byte_count(999'600), "1.00 MB");
  EXPECT_EQ(join_some({"a", "b", "c"}, 2), "a, b and 1 more");
}

}  // namespace
}  // namespace onnxtune::test
