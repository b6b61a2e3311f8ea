#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// How two texts are compared. See docs/audio.md.

namespace onnxtune::tasks {

/// Unicode's NFKC and case folding. Dashes become spaces, other punctuation goes, and one space is
/// left between words. Bytes that are not UTF-8 become U+FFFD.
std::string normalize_transcript(std::string_view transcript);

/// Parts of a normalised text, to which they refer. Its spaces are characters too.
std::vector<std::string_view> transcript_words(std::string_view normalized);
std::vector<std::string_view> transcript_characters(std::string_view normalized);

using TextUnits = std::span<const std::string_view>;

/// The fewest substitutions, deletions and insertions that turn one into the other.
size_t edit_distance(TextUnits reference, TextUnits other);

/// Each takes the next unit of both texts; but kDeleted only the reference's, and kInserted only
/// the other's.
enum class Edit : std::uint8_t { kKept, kSubstituted, kDeleted, kInserted };

/// A script with that many edits. It takes a byte for each pair of units.
std::vector<Edit> edit_script(TextUnits reference, TextUnits other);

}  // namespace onnxtune::tasks
