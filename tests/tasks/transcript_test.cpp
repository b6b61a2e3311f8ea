#include "tasks/speech/transcript.h"

#include <gmock/gmock.h>

namespace onnxtune::test {
namespace {

std::vector<tasks::Edit> word_edits(std::string_view reference, std::string_view other) {
  return tasks::edit_script(tasks::transcript_words(reference), tasks::transcript_words(other));
}

TEST(Transcript, LosesCaseAndPunctuation) {
  EXPECT_EQ(tasks::normalize_transcript(" «Straße», well-known…\tDON’T! "),
            "strasse well known dont");
  EXPECT_EQ(tasks::normalize_transcript("?!"), "");
  EXPECT_EQ(tasks::normalize_transcript(""), "");
}

TEST(Transcript, MayEndInsideACharacter) {
  EXPECT_EQ(tasks::normalize_transcript("Caf\xc3"), "caf\ufffd");
}

TEST(Transcript, HasAShortestEditScript) {
  using enum tasks::Edit;
  EXPECT_EQ(word_edits("so the cat sat on it", "the dog sat on it today"),
            std::vector({kDeleted, kKept, kSubstituted, kKept, kKept, kKept, kInserted}));
  EXPECT_EQ(word_edits("a b c", "oh a c"), std::vector({kSubstituted, kSubstituted, kKept}));
  EXPECT_EQ(word_edits("", "a b"), std::vector({kInserted, kInserted}));
  EXPECT_EQ(word_edits("a b c", "a c"), std::vector({kKept, kDeleted, kKept}));
}

}  // namespace
}  // namespace onnxtune::test
