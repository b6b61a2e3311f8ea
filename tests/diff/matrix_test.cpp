#include "diff/matrix.h"

#include <gtest/gtest.h>

#include <set>

namespace onnxtune::test {
namespace {

TEST(Matrix, DifferentWordsStayDifferentAsNumbers) {
  std::vector<std::string> words(5000);
  for (size_t i = 0; i < words.size(); ++i) words[i] = text("class {}", i);
  const Tensors numbers = diffing::as_numbers({string_tensor({5000}, words)});
  EXPECT_EQ(std::set(std::from_range, numbers_of(numbers[0])).size(), words.size());
}

}  // namespace
}  // namespace onnxtune::test
