#include "data/text/jinja/parser.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "data/text/jinja/lexer.h"
#include "data/text/jinja/values.h"

namespace onnxtune::data::jinja {
namespace {

using Kind = Node::Kind;
using Words = std::initializer_list<std::string_view>;

constexpr size_t kDeepestNesting = 100;

Node literal(Json value) { return {.value = std::move(value)}; }

template <typename... Parts>
std::vector<Node> nodes(Parts... parts) {
  std::vector<Node> all;
  (all.push_back(std::move(parts)), ...);
  return all;
}

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  /// Up to a tag that starts with one of `ends`, whose name is then the next token.
  Node block(Words ends) {
    std::vector<Node> parts;
    while (peek().kind != Token::Kind::kEnd) {
      if (peek().kind == Token::Kind::kText) {
        parts.push_back(make(Kind::kPrint, nodes(literal(next()))));
      } else if (accept("{{")) {
        parts.push_back(make(Kind::kPrint, nodes(expression())));
        expect("}}");
      } else {
        expect("{%");
        if (is_at(ends)) return make(Kind::kBlock, std::move(parts));
        parts.push_back(nested(&Parser::statement));
      }
    }
    if (ends.size() > 0) throw unexpected(*ends.begin());
    return make(Kind::kBlock, std::move(parts));
  }

 private:
  using Rule = Node (Parser::*)();

  const Token& peek() const { return tokens_[std::min(at_, tokens_.size() - 1)]; }

  std::string next() {
    std::string value = peek().value;
    ++at_;
    return value;
  }

  bool is_at(Words words) const {
    return (peek().kind == Token::Kind::kName || peek().kind == Token::Kind::kSymbol) &&
           std::ranges::contains(words, peek().value);
  }

  bool accept(std::string_view word) {
    if (!is_at({word})) return false;
    ++at_;
    return true;
  }

  InputError unexpected(std::string_view wanted) const {
    return input_error("line {}: expected {}, not '{}'", peek().line, wanted,
                       peek().value.substr(0, 40));
  }

  void expect(std::string_view word) {
    if (!accept(word)) throw unexpected(text("'{}'", word));
  }

  std::string name() {
    if (peek().kind != Token::Kind::kName) throw unexpected("a name");
    return next();
  }

  void check_depth(size_t depth) const {
    if (depth > kDeepestNesting)
      throw input_error("line {}: is nested more than {} deep", peek().line, kDeepestNesting);
  }

  Node nested(Rule rule) {
    check_depth(++depth_);
    Node node = (this->*rule)();
    --depth_;
    return node;
  }

  Node make(Kind kind, std::vector<Node> parts, std::string own_name = {}) const {
    Node node{kind, std::move(own_name), std::move(parts)};
    for (const Node& part : node.parts) node.height = std::max(node.height, part.height + 1);
    check_depth(node.height);
    return node;
  }

  Node statement() {
    const size_t line = peek().line;
    const std::string tag = name();
    Node node;
    if (tag == "if") {
      node = branches();
    } else if (tag == "for") {
      node = loop();
    } else if (tag == "set") {
      node = assignment();
    } else if (tag == "generation") {  // With it, transformers marks the assistant's text.
      node = body({"endgeneration"});
      next();
    } else {
      throw input_error("line {}: the tag '{}' is not supported here", line, tag);
    }
    expect("%}");
    return node;
  }

  Node body(Words ends) {
    expect("%}");
    return block(ends);
  }

  Node else_body(std::string_view end) {
    Node node = accept("else") ? body({end}) : make(Kind::kBlock, {});
    expect(end);
    return node;
  }

  Node branches() {
    std::vector<Node> parts = nodes(expression());
    parts.push_back(body({"endif", "elif", "else"}));
    parts.push_back(accept("elif") ? nested(&Parser::branches) : else_body("endif"));
    return make(Kind::kChoice, std::move(parts));
  }

  Node loop() {
    std::vector<Node> variables = nodes(make(Kind::kVariable, {}, name()));
    while (accept(",")) variables.push_back(make(Kind::kVariable, {}, name()));
    expect("in");
    std::vector<Node> parts = nodes(make(Kind::kList, std::move(variables)), disjunction());
    parts.push_back(accept("if") ? expression() : literal(true));
    parts.push_back(body({"endfor", "else"}));
    parts.push_back(else_body("endfor"));
    return make(Kind::kFor, std::move(parts));
  }

  Node assignment() {
    Node target = make(Kind::kVariable, {}, name());
    if (accept(".")) target = make(Kind::kItem, nodes(std::move(target), literal(name())));
    expect("=");
    return make(Kind::kSet, nodes(std::move(target), expression()));
  }

  // Expressions, from the loosest binding to the tightest.

  Node expression() { return nested(&Parser::choice); }

  Node choice() {
    Node value = disjunction();
    if (!accept("if")) return value;
    std::vector<Node> parts = nodes(disjunction(), std::move(value));
    parts.push_back(accept("else") ? expression() : literal(undefined()));
    return make(Kind::kChoice, std::move(parts));
  }

  Node chain(Kind kind, Words operators, Rule operand) {
    Node left = (this->*operand)();
    while (is_at(operators)) {
      std::string sign = next();
      left = make(kind, nodes(std::move(left), (this->*operand)()), std::move(sign));
    }
    return left;
  }

  Node negated_if(bool negates, Node node) const {
    if (!negates) return node;
    return make(Kind::kOperator, nodes(std::move(node)), "not");
  }

  Node disjunction() { return chain(Kind::kOr, {"or"}, &Parser::conjunction); }
  Node conjunction() { return chain(Kind::kAnd, {"and"}, &Parser::negation); }
  Node negation() {
    return accept("not") ? negated_if(true, nested(&Parser::negation)) : comparison();
  }

  Node comparison() {
    Node left = sum();
    const bool negates = accept("not");
    if (negates && !is_at({"in"})) throw unexpected("'in'");
    if (!is_at({"==", "!=", "<", "<=", ">", ">=", "in"})) return left;
    std::string sign = next();
    return negated_if(negates,
                      make(Kind::kOperator, nodes(std::move(left), sum()), std::move(sign)));
  }

  Node sum() { return chain(Kind::kOperator, {"+", "-"}, &Parser::concatenation); }
  Node concatenation() { return chain(Kind::kOperator, {"~"}, &Parser::product); }
  Node product() { return chain(Kind::kOperator, {"*", "/", "//", "%", "**"}, &Parser::filtered); }

  Node filtered() {
    Node node = signed_value();
    while (is_at({"|", "is"})) {
      const bool is_test = next() == "is";
      const bool negates = is_test && accept("not");
      std::string function = name();
      std::vector<Node> parts = nodes(std::move(node));
      if (accept("(")) {
        add_arguments(parts);
      } else if (is_test &&
                 (peek().kind == Token::Kind::kString || peek().kind == Token::Kind::kNumber)) {
        parts.push_back(primary());
      }
      node = negated_if(negates, make(is_test ? Kind::kTest : Kind::kFilter, std::move(parts),
                                      std::move(function)));
    }
    return node;
  }

  Node signed_value() {
    if (accept("-"))
      return make(Kind::kOperator, nodes(literal(0), nested(&Parser::signed_value)), "-");
    Node node = primary();
    while (is_at({".", "["}))
      node = next() == "." ? member(std::move(node)) : subscript(std::move(node));
    return node;
  }

  Node member(Node subject) {
    std::vector<Node> parts = nodes(std::move(subject));
    std::string key = name();
    if (accept("(")) {
      add_arguments(parts);
      return make(Kind::kMethod, std::move(parts), std::move(key));
    }
    parts.push_back(literal(key));
    return make(Kind::kItem, std::move(parts));
  }

  Node subscript(Node subject) {
    constexpr size_t kSliceParts = 4;
    std::vector<Node> parts = nodes(std::move(subject));
    do {
      parts.push_back(is_at({":", "]"}) ? literal(nullptr) : expression());
    } while (parts.size() < kSliceParts && accept(":"));
    expect("]");
    if (parts.size() == 2) return make(Kind::kItem, std::move(parts));
    parts.resize(kSliceParts);
    return make(Kind::kSlice, std::move(parts));
  }

  template <typename Read>
  void read_items(std::string_view close, const Read& read) {
    while (!is_at({close})) {
      read();
      if (!accept(",")) break;
    }
    expect(close);
  }

  void add_arguments(std::vector<Node>& parts) {
    read_items(")", [&] {
      Node node = expression();
      if (node.kind == Kind::kVariable && accept("="))
        node = make(Kind::kKeyword, nodes(expression()), node.name);
      parts.push_back(std::move(node));
    });
  }

  Node primary() {
    std::vector<Node> parts;
    if (accept("(")) {
      parts.push_back(expression());
      if (accept(")")) return std::move(parts.front());
      expect(",");
      read_items(")", [&] { parts.push_back(expression()); });
      return make(Kind::kList, std::move(parts));
    }
    if (accept("[")) {
      read_items("]", [&] { parts.push_back(expression()); });
      return make(Kind::kList, std::move(parts));
    }
    if (accept("{")) {
      read_items("}", [&] {
        parts.push_back(expression());
        expect(":");
        parts.push_back(expression());
      });
      return make(Kind::kDict, std::move(parts));
    }
    return peek().kind == Token::Kind::kName ? named_value() : constant();
  }

  Node named_value() {
    std::string word = next();
    if (word == "true" || word == "True") return literal(true);
    if (word == "false" || word == "False") return literal(false);
    if (word == "none" || word == "None") return literal(nullptr);
    if (!accept("(")) return make(Kind::kVariable, {}, std::move(word));
    std::vector<Node> parts;
    add_arguments(parts);
    return make(Kind::kFunction, std::move(parts), std::move(word));
  }

  Node constant() {
    if (peek().kind == Token::Kind::kString) {
      std::string joined;
      while (peek().kind == Token::Kind::kString) joined += next();
      return literal(joined);
    }
    const std::optional<int64_t> number = parse_number<int64_t>(peek().value);
    if (!number) throw unexpected("a value");
    next();
    if (is_at({"."})) throw input_error("line {}: fractions are not supported", peek().line);
    return literal(*number);
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  size_t depth_ = 0;
};

}  // namespace

Node parse_template(std::string source) {
  return Parser(split_template(std::move(source))).block({});
}

}  // namespace onnxtune::data::jinja
