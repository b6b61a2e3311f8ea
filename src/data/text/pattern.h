#pragma once

#include <memory>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace onnxtune::data {

/// A regular expression of a tokenizer. Thread-safe. Everything here throws InputError.
class TextPattern {
 public:
  /// In Oniguruma's syntax, which tokenizer.json uses.
  static TextPattern regex(std::string_view expression);
  static TextPattern literal(std::string_view exact);

  /// Views into `subject`, which must be valid UTF-8, from left to right.
  std::vector<std::string_view> find_all(std::string_view subject) const;

 private:
  TextPattern() = default;

  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace onnxtune::data
