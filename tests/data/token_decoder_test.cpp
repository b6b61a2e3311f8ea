#include "data/text/token_decoder.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace onnxtune::test {
namespace {

/// The id after the vocabulary's last is a special token.
std::string decoded_with(std::string_view decoder, std::string_view vocabulary,
                         const std::vector<int64_t>& ids) {
  return data::TokenDecoder(text(R"({{"decoder": {}, "model": {{"vocab": {}}},
                                    "added_tokens": [{{"content": "<s>", "special": true}}]}})",
                                 decoder, vocabulary))
      .decode(ids);
}

TEST(TokenDecoder, JoinsBytesAndRepairsBrokenCharacters) {
  const auto decode = [](const std::vector<int64_t>& ids) {
    return decoded_with(R"({"type": "ByteLevel"})", R"({"Ġcaf": 0, "Ã": 1, "©": 2})", ids);
  };
  EXPECT_EQ(decode({3, 0, 1, 99, -1, 2}), " café");
  EXPECT_EQ(decode({1, 0, 2}), "\ufffd caf\ufffd");
  EXPECT_EQ(decode({}), "");
}

TEST(TokenDecoder, RestoresSpaces) {
  EXPECT_EQ(decoded_with(R"({"type": "Metaspace", "replacement": "▁"})", R"([["▁a", 0], ["b", 0]])",
                         {2, 0, 1, 0}),
            "ab a");
  EXPECT_EQ(decoded_with(R"({"type": "WordPiece"})", R"({"a": 0, "##b": 1, ".": 2})", {0, 1, 0, 2}),
            "ab a.");
}

TEST(TokenDecoder, FallsBackOnBytes) {
  constexpr std::string_view kSteps = R"({"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
      {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})";
  EXPECT_EQ(decoded_with(kSteps, R"({"▁a": 0, "<0xC3>": 1, "<0xA9>": 2})", {0, 1, 2, 0, 1}),
            "aé a\ufffd");
}

TEST(TokenDecoder, RefusesAnUnknownDecoderByName) {
  EXPECT_THAT([] { decoded_with(R"({"type": "CTC"})", "{}", {}); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("'CTC'")));
}

}  // namespace
}  // namespace onnxtune::test
