#include "data/text/added_tokens.h"

#include "data/text/pattern.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

bool touches_a_word(std::string_view before, std::string_view after) {
  static const TextPattern word = TextPattern::regex(R"([\w\p{Join_Control}])");
  return (!before.empty() && !word.find_all(last_character(before).bytes).empty()) ||
         (!after.empty() && !word.find_all(first_character(after).bytes).empty());
}

}  // namespace

void AddedTokens::add(Token token) {
  if (token.content.empty()) return;
  const auto first = static_cast<uint8_t>(token.content.front());
  by_first_byte_[first].push_back(std::move(token));
}

const AddedTokens::Token* AddedTokens::longest_at(std::string_view rest) const {
  const Token* longest = nullptr;
  for (const Token& token : by_first_byte_[static_cast<uint8_t>(rest.front())]) {
    if (rest.starts_with(token.content) &&
        (!longest || token.content.size() > longest->content.size()))
      longest = &token;
  }
  return longest;
}

std::vector<AddedTokens::Part> AddedTokens::split(std::string_view input) const {
  std::vector<Part> parts;
  size_t done = 0;
  for (size_t at = 0; at < input.size();) {
    const Token* token = longest_at(input.substr(at));
    std::string_view before = input.substr(0, at);
    at += token ? token->content.size() : 1;
    std::string_view after = input.substr(at);
    if (!token || (token->whole_word && touches_a_word(before, after))) continue;
    if (token->strips_left) before = without_trailing_space(before);
    if (token->strips_right) after = without_leading_space(after);
    if (before.size() > done) parts.emplace_back(before.substr(done));
    parts.emplace_back(token->content, token->id);
    done = input.size() - after.size();
  }
  if (done < input.size()) parts.emplace_back(input.substr(done));
  return parts;
}

}  // namespace onnxtune::data
