#include "base/option_id.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "exec/warnings.h"

namespace onnxtune::test {
namespace {

class OptionIds : public testing::Test {
 protected:
  void TearDown() override { set_option_spelling(nullptr); }

  static std::string as_keyword(std::string_view id) { return std::string(id) + "="; }
};

TEST_F(OptionIds, ReadAsFlagsByDefault) {
  EXPECT_EQ(text("@data, (@min-sqnr) or @output; @@output: {}", OptionId("warmup")),
            "--data, (--min-sqnr) or -o; --output: -w");
}

TEST_F(OptionIds, BeginAWord) {
  EXPECT_EQ(text("user@host, [@REVISION], @ and {}@data", 1),
            "user@host, [@REVISION], @ and 1@data");
}

TEST_F(OptionIds, TakeTheSpellingOfTheFrontEnd) {
  set_option_spelling(as_keyword);
  EXPECT_STREQ(input_error("give @data or {}", OptionId("output")).what(), "give data= or output=");
  exec::Warnings warnings;
  warnings.warn(text("see @@compile-args\nor @seed"));
  EXPECT_THAT(warnings.all(), testing::ElementsAre("see compile-args= or seed="));

  set_option_spelling([](std::string_view id) { return "{" + std::string(id) + "}"; });
  EXPECT_EQ(text("@seed {}", 1), "{seed} 1");
}

TEST_F(OptionIds, AreNeverFoundInTheUsersText) {
  set_option_spelling(as_keyword);
  const std::string name = "a @seed --jobs {}.onnx";
  try {
    about(name, [&] { throw input_error("'{}' needs @data", name); });
    FAIL();
  } catch (const InputError& error) {
    EXPECT_EQ(error.what(), name + ": '" + name + "' needs data=");
    EXPECT_THAT(error.options(), testing::ElementsAre("data"));
  }
}

TEST_F(OptionIds, AreKeptWhenAnErrorIsWrapped) {
  try {
    about(OptionId("for"),
          [] { throw input_error("{}; or give @data", input_error("bad {}", OptionId("mean"))); });
    FAIL();
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "--for: bad --mean; or give --data");
    EXPECT_THAT(error.options(), testing::ElementsAre("data", "for", "mean"));
  }
}

}  // namespace
}  // namespace onnxtune::test
