#include "base/option_id.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <utility>

#include "onnxtune/error.h"

namespace onnxtune::inline base {
namespace {

std::atomic<OptionSpelling> front_end_spelling = nullptr;

std::string spelled(OptionId option, bool may_be_short) {
  if (const OptionSpelling spell = front_end_spelling) return spell(option.id);
  const std::string brief = may_be_short ? short_flag(option) : "";
  return brief.empty() ? long_flag(option) : brief;
}

struct Mention {
  std::string_view before;
  OptionId option;
  bool may_be_short;
};

/// Takes the pattern's first @id, and all before it, off its front. An id begins a word.
std::optional<Mention> take_mention(std::string_view& pattern) {
  constexpr std::string_view kLetters = "-abcdefghijklmnopqrstuvwxyz";
  for (size_t at = pattern.find('@'); at != std::string_view::npos;
       at = pattern.find('@', at + 1)) {
    const size_t start = at + (pattern.substr(at).starts_with("@@") ? 2 : 1);
    const size_t end = std::min(pattern.find_first_not_of(kLetters, start), pattern.size());
    if (end == start || (at > 0 && pattern[at - 1] != ' ' && pattern[at - 1] != '(')) continue;
    const Mention mention{pattern.substr(0, at), OptionId(pattern.substr(start, end - start)),
                          start == at + 1};
    pattern.remove_prefix(end);
    return mention;
  }
  return std::nullopt;
}

}  // namespace

// These are here, not in the table of options, because messages from every folder need them.
std::string short_flag(OptionId option) {
  constexpr auto kLetters =
      std::to_array<std::pair<std::string_view, char>>({{"output", 'o'},
                                                        {"model", 'm'},
                                                        {"warmup", 'w'},
                                                        {"n-iteration", 'n'},
                                                        {"compile-only", 'C'},
                                                        {"compile-args", 'c'}});
  for (const auto& [id, letter] : kLetters) {
    if (id == option.id) return {'-', letter};
  }
  return "";
}

std::string long_flag(OptionId option) { return "--" + std::string(option.id); }

std::string to_string(OptionId option) { return spelled(option, true); }

std::string with_options_spelled(std::string_view pattern) {
  std::string result;
  while (const auto mention = take_mention(pattern)) {
    result += mention->before;
    // The result is still a pattern, in which a brace is written twice.
    for (const char c : spelled(mention->option, mention->may_be_short))
      result.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return result.append(pattern);
}

std::set<std::string> options_in(std::string_view pattern) {
  std::set<std::string> ids;
  while (const auto mention = take_mention(pattern)) ids.emplace(mention->option.id);
  return ids;
}

}  // namespace onnxtune::inline base

namespace onnxtune {

void set_option_spelling(OptionSpelling spelling) { front_end_spelling = spelling; }

}  // namespace onnxtune
