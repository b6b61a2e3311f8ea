#include "data/text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "base/error.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 160> words{};
  pcre2_get_error_message(code, words.data(), words.size());
  return reinterpret_cast<const char*>(words.data());
}

/// PCRE2's own \s also takes U+180E, and its \w lacks some marks. Outside a class, Oniguruma's
/// \w also takes the superscripts and fractions of Latin-1.
std::string pcre_escape(char letter, bool in_class) {
  const std::string word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  if (letter == 's') return R"(\p{White_Space})";
  if (letter == 'S') return R"(\P{White_Space})";
  const std::string lone_word = word + R"(\xb2\xb3\xb9\xbc-\xbe)";
  if (letter == 'w') return in_class ? word : "[" + lone_word + "]";
  if (letter == 'W' && !in_class) return "[^" + lone_word + "]";
  return {'\\', letter};
}

/// Refuses what the two would silently read in different ways.
std::string in_pcre_syntax(std::string_view expression) {
  std::string result;
  size_t depth = 0;  // Oniguruma's classes nest.
  for (size_t at = 0; at < expression.size(); ++at) {
    const std::string_view rest = expression.substr(at);
    const bool repeats_a_count =
        depth == 0 && rest.substr(1).starts_with("}+") && rest[0] >= '0' && rest[0] <= '9';
    if (repeats_a_count || rest.starts_with("\\h") || (depth == 0 && rest.starts_with("(?m")) ||
        (depth > 0 && (rest.starts_with("&&") || rest.starts_with("[^")))) {
      throw input_error("the pattern '{}' uses '{}', which is not supported", expression,
                        rest.substr(repeats_a_count ? 1 : 0, rest[0] == '(' ? 3 : 2));
    }
    if (rest[0] == '\\' && rest.size() > 1 && rest[1] == 'u') {
      const std::string_view digits = rest.substr(2, 4);
      result += text("\\x{{{}}}", digits);
      at += 1 + digits.size();
    } else if (rest[0] == '\\' && rest.size() > 1) {
      result += pcre_escape(expression[++at], depth > 0);
    } else if (depth > 0 && rest.starts_with("[:") && rest.contains(":]")) {
      result += rest.substr(0, rest.find(":]") + 2);
      at += rest.find(":]") + 1;
    } else if (rest[0] == '[') {
      if (depth++ == 0) result += '[';
    } else if (rest[0] == ']' && depth > 0) {
      if (--depth == 0) result += ']';
    } else {
      result += rest[0];
    }
  }
  return result;
}

std::shared_ptr<pcre2_code> compile_pattern(const std::string& pattern, uint32_t options,
                                            std::string_view as_written) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  std::shared_ptr<pcre2_code> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.c_str()), pattern.size(),
                    options | PCRE2_UTF, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code)
    throw input_error("the pattern '{}' is not valid: {}", as_written, pcre_message(error));
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // Without it, matching is only slower.
  return code;
}

}  // namespace

TextPattern TextPattern::regex(std::string_view expression) {
  TextPattern pattern;
  pattern.code_ =
      compile_pattern(in_pcre_syntax(expression),
                      PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, expression);
  return pattern;
}

TextPattern TextPattern::literal(std::string_view exact) {
  TextPattern pattern;
  pattern.code_ = compile_pattern(std::string(exact), PCRE2_LITERAL, exact);
  return pattern;
}

std::vector<std::string_view> TextPattern::find_all(std::string_view subject) const {
  std::vector<std::string_view> matches;
  if (subject.empty()) return matches;
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (size_t from = 0;;) {
    const auto search = [&](uint32_t options) {
      return pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(subject.data()), subject.size(),
                         from, options | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    };
    int status = search(0);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return matches;
    if (status < 0) throw input_error("a pattern of the tokenizer fails: {}", pcre_message(status));
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(match.get());
    const std::string_view found = subject.substr(ends[0], ends[1] - ends[0]);
    from = ends[1];
    // An empty match does not count right after another.
    if (!found.empty() || matches.empty() || matches.back().end() != found.begin())
      matches.push_back(found);
    if (!found.empty()) continue;
    if (from == subject.size()) return matches;
    from += first_character(subject.substr(from)).bytes.size();
  }
}

}  // namespace onnxtune::data
