#include "data/text/token_windows.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/error.h"

namespace onnxtune::data {
namespace {

constexpr size_t kPassageBytes = 64'000;
/// With less context than this, a model does little but guess.
constexpr size_t kUsefulTokens = 16;

/// A document, or a part of one in a file that is too large to use whole.
struct TokenizedPassage {
  std::string_view place;
  size_t first_line = 1;
  std::vector<int64_t> ids;
  std::vector<size_t> line_starts;  ///< The first token after each line break.
};

/// It ends at a line break, or else between words, or else between characters.
std::string_view first_passage(std::string_view rest) {
  if (rest.size() <= kPassageBytes) return rest;
  const std::string_view head = rest.substr(0, kPassageBytes);
  for (const char mark : {'\n', ' '}) {
    const size_t at = head.rfind(mark);
    if (at != std::string_view::npos && at > head.size() / 2)
      return head.substr(0, mark == '\n' ? at + 1 : at);
  }
  size_t end = head.size();
  while ((static_cast<uint8_t>(rest[end]) & 0xc0U) == 0x80) --end;
  return head.substr(0, end);
}

/// A token may span a line break, so the breaks are looked for in the tokens.
std::vector<size_t> decoded_line_starts(std::span<const int64_t> ids, const TokenDecoder& decoder) {
  std::unordered_map<int64_t, size_t> breaks;
  std::vector<size_t> starts;
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto [known, is_new] = breaks.try_emplace(ids[i]);
    if (is_new) known->second = std::ranges::count(decoder.decode(ids.subspan(i, 1)), '\n');
    starts.resize(starts.size() + known->second, i + 1);
  }
  return starts;
}

/// For a tokenizer that drops line breaks.
std::vector<size_t> counted_line_starts(std::string_view contents, const Tokenizer& tokenizer) {
  std::vector<size_t> starts;
  size_t tokens = 0;
  for (const auto line : std::views::split(contents, '\n')) {
    tokens += tokenizer.encode_bare(std::string_view(line)).size();
    starts.push_back(tokens);
  }
  starts.pop_back();
  return starts;
}

std::vector<TokenizedPassage> tokenize_passages(std::span<const TextDocument> documents,
                                                const Tokenizer& tokenizer,
                                                const TokenDecoder& decoder, EvenShare share) {
  std::vector<TokenizedPassage> passages;
  for (const TextDocument& document : documents) {
    size_t line = 1;
    for (std::string_view rest = document.contents; !rest.empty();) {
      const std::string_view part = share.is_whole() ? rest : first_passage(rest);
      const size_t breaks = std::ranges::count(part, '\n');
      if (share.takes(part.size())) {
        TokenizedPassage passage{document.place, line, tokenizer.encode_bare(part)};
        if (document.place.empty()) {
          passage.line_starts = decoded_line_starts(passage.ids, decoder);
          if (passage.line_starts.size() != breaks)
            passage.line_starts = counted_line_starts(part, tokenizer);
        }
        passages.push_back(std::move(passage));
      }
      line += breaks;
      rest.remove_prefix(part.size());
    }
  }
  return passages;
}

std::string place_of_token(const TokenizedPassage& passage, size_t token) {
  if (!passage.place.empty()) return std::string(passage.place);
  const size_t breaks =
      std::ranges::upper_bound(passage.line_starts, token) - passage.line_starts.begin();
  return text("line {}", passage.first_line + breaks);
}

std::vector<TokenWindow> windows_of(std::span<const TokenizedPassage> passages,
                                    const std::vector<int64_t>& leading, size_t length) {
  const size_t room = length - leading.size();
  std::vector<TokenWindow> rows;
  std::string last_place;
  size_t part = 0;
  for (const TokenizedPassage& passage : passages) {
    for (size_t start = 0; start < passage.ids.size(); start += room) {
      const size_t count = std::min(room, passage.ids.size() - start);
      const bool is_scrap = start > 0 && count < std::min(room, kUsefulTokens);
      if (is_scrap || leading.size() + count < 2) break;
      const std::string place = place_of_token(passage, start);
      part = place == last_place ? part + 1 : 1;
      last_place = place;
      TokenWindow row{part == 1 ? place : text("{}, part {}", place, part), leading};
      const auto own = std::span(passage.ids).subspan(start, count);
      row.ids.insert(row.ids.end(), own.begin(), own.end());
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

}  // namespace

bool EvenShare::takes(size_t bytes) {
  const bool is_due = is_whole() || taken_ * total_ <= seen_ * kMostBytes;
  seen_ += bytes;
  if (is_due) taken_ += bytes;
  return is_due;
}

void EvenShare::warn(std::vector<std::string>& warnings) const {
  if (is_whole()) return;
  warnings.push_back(text("using {} of its {} of text, in parts from all over the file",
                          byte_count(kMostBytes), byte_count(total_)));
}

TokenWindows cut_into_windows(std::span<const TextDocument> documents, const Tokenizer& tokenizer,
                              const TokenDecoder& decoder, WindowSize size) {
  const std::vector<int64_t> leading = tokenizer.leading_tokens();
  if (size.tokens <= leading.size()) {
    throw input_error("a limit of {} leaves no room beside the {}", counted(size.tokens, "token"),
                      counted(leading.size(), "special token"));
  }
  size_t bytes = 0;
  for (const TextDocument& document : documents) bytes += document.contents.size();
  const EvenShare share(bytes);
  const auto passages = tokenize_passages(documents, tokenizer, decoder, share);

  TokenWindows windows{windows_of(passages, leading, size.tokens)};
  if (windows.rows.empty()) throw input_error("holds no text of two tokens or more");
  share.warn(windows.warnings);
  size_t used = size.tokens;
  for (size_t length = used / 2;
       windows.rows.size() < size.fewest && length >= std::max(kUsefulTokens, leading.size() + 1);
       length /= 2) {
    std::vector<TokenWindow> shorter = windows_of(passages, leading, length);
    if (shorter.size() <= windows.rows.size()) continue;
    windows.rows = std::move(shorter);
    used = length;
  }
  if (used < size.tokens) {
    windows.warnings.push_back(
        text("is short, so its windows have {} tokens, not {}", used, size.tokens));
  }
  return windows;
}

}  // namespace onnxtune::data
