#include <gtest/gtest.h>

#include "base/files.h"
#include "fuzz/parsers.h"

namespace onnxtune::test {
namespace {

// The inputs are the fuzzer's seeds, and what it has found. Each name begins with the right result.
TEST(Fuzz, StoredInputsAreAcceptedOrRefused) {
  size_t count = 0;
  for (const auto& entry : fs::directory_iterator(ONNXTUNE_ROOT "/tests/fuzz/inputs")) {
    const std::string name = entry.path().filename();
    EXPECT_EQ(parse_any(read_file(entry.path()).view), name.starts_with("accepted")) << name;
    ++count;
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace onnxtune::test
