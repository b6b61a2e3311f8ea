#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::data {

/// Tokens such as [MASK], which are found in a text before it is cut into words.
class AddedTokens {
 public:
  struct Token {
    std::string content;
    int64_t id = 0;
    bool whole_word = false;
    bool strips_left = false;  ///< It takes the white space on that side with it.
    bool strips_right = false;
  };
  /// A token, or the text between two.
  struct Part {
    std::string_view characters;
    std::optional<int64_t> id;
  };

  void add(Token token);
  /// Takes the leftmost token, and of those the longest. No part is empty.
  std::vector<Part> split(std::string_view input) const;

 private:
  const Token* longest_at(std::string_view rest) const;

  std::array<std::vector<Token>, 256> by_first_byte_;
};

}  // namespace onnxtune::data
