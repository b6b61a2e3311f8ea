#include "data/text/jinja/lexer.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "data/text/text_table.h"
#include "data/text/unicode.h"

namespace onnxtune::data::jinja {
namespace {

bool is_name_part(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      read_text();
      if (rest_.starts_with("{#")) {
        skip_comment();
      } else if (!rest_.empty()) {
        read_tag(rest_.starts_with("{{") ? "}}" : "%}");
      }
    }
    add(Token::Kind::kEnd, "the end");
    return std::move(tokens_);
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  bool accept(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    take(start.size());
    return true;
  }

  void skip_space() { take(rest_.size() - without_leading_space(rest_).size()); }

  void add(Token::Kind kind, std::string_view value) {
    tokens_.push_back({kind, std::string(value), line_});
  }

  void read_text() {
    const size_t start = source_.size() - rest_.size();
    size_t end = rest_.find('{');
    while (end < rest_.size() && rest_.substr(end + 1, 1).find_first_of("{%#") != 0)
      end = rest_.find('{', end + 1);
    std::string_view own = take(end);
    const std::string_view sign = rest_.empty() ? "+" : rest_.substr(2, 1);
    if (sign == "-") {
      own = without_trailing_space(own);
    } else if (sign != "+" && !rest_.starts_with("{{")) {
      const size_t indent = own.rfind('\n') + 1;
      const bool starts_line = indent > 0 || start == 0 || source_[start - 1] == '\n';
      if (starts_line && without_leading_space(own.substr(indent)).empty())
        own = own.substr(0, indent);
    }
    if (!own.empty()) add(Token::Kind::kText, own);
  }

  /// Takes the end of a tag, if it is next, and the white space that goes with it.
  bool accept_close(const std::string& close) {
    if (accept("-" + close)) {
      skip_space();
    } else if (accept(close)) {
      if (close != "}}") accept("\n");
    } else {
      return accept("+" + close);
    }
    return true;
  }

  void skip_comment() {
    const size_t line = line_;
    take(2);
    while (!accept_close("#}")) {
      if (take(1).empty()) throw input_error("line {}: a comment is not closed", line);
    }
  }

  void read_tag(const std::string& close) {
    const size_t line = line_;
    add(Token::Kind::kSymbol, take(2));
    if (!accept("-")) accept("+");
    int open_braces = 0;
    for (skip_space(); open_braces > 0 || !accept_close(close); skip_space()) {
      if (rest_.empty()) throw input_error("line {}: a tag lacks its '{}'", line, close);
      if (rest_.front() == '{') ++open_braces;
      if (rest_.front() == '}') --open_braces;
      read_token();
    }
    add(Token::Kind::kSymbol, close);
  }

  void read_token() {
    const char first = rest_.front();
    if (first == '"' || first == '\'') {
      add(Token::Kind::kString, read_string());
    } else if (is_name_part(first)) {
      add(first >= '0' && first <= '9' ? Token::Kind::kNumber : Token::Kind::kName,
          take(std::ranges::find_if_not(rest_, is_name_part) - rest_.begin()));
    } else {
      const bool is_pair = std::ranges::contains(
          std::initializer_list<std::string_view>{"==", "!=", "<=", ">=", "//", "**"},
          rest_.substr(0, 2));
      add(Token::Kind::kSymbol, take(is_pair ? 2 : first_character(rest_).bytes.size()));
    }
  }

  std::string read_string() {
    const size_t line = line_;
    const std::string_view quote = take(1);
    std::string value;
    while (!accept(quote)) {
      if (rest_.empty()) throw input_error("line {}: a string is not closed", line);
      value += accept("\\") ? read_escape() : std::string(take(1));
    }
    return value;
  }

  /// As in Python, where an unknown escape keeps its backslash.
  std::string read_escape() {
    constexpr std::string_view kLetters = "abfnrtv\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    if (rest_.empty() || accept("\n")) return "";
    if (const size_t at = kLetters.find(rest_.front()); at != std::string_view::npos) {
      take(1);
      return std::string(kMeanings.substr(at, 1));
    }
    if (rest_.find_first_of("01234567N") == 0)
      throw input_error("line {}: the escape '\\{}' is not supported", line_, rest_.front());
    const size_t form = std::string_view("xuU").find(rest_.front());
    if (form == std::string_view::npos) return "\\";
    take(1);
    const size_t count = size_t{2} << form;
    const std::string_view digits = take(count);
    uint32_t point = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), point, 16).ptr;
    if (digits.size() < count || end != digits.end() || point > 0x10ffff ||
        (point >= 0xd800 && point < 0xe000))
      throw input_error("line {}: an escape names no character", line_);
    std::string character;
    append_utf8(character, point);
    return character;
  }

  std::string_view source_;
  std::string_view rest_;
  size_t line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> split_template(std::string source) {
  unify_line_ends(source);
  require_utf8(source);
  if (source.ends_with('\n')) source.pop_back();
  return Lexer(source).run();
}

}  // namespace onnxtune::data::jinja
