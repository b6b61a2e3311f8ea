#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.h"

namespace onnxtune::data::jinja {

/// An expression or a statement. The comments list its parts.
struct Node {
  enum class Kind : std::uint8_t {
    kLiteral,
    kVariable,
    kList,
    kDict,     ///< Keys and values in turn.
    kItem,     ///< Subject, key.
    kSlice,    ///< Subject, start, stop, step.
    kKeyword,  ///< The value of a named argument.
    kOperator,
    kFunction,
    kMethod,  ///< Subject, arguments; likewise the next two.
    kFilter,
    kTest,
    kAnd,
    kOr,
    kChoice,  ///< Condition, then, else. Both the statement and the expression.
    kBlock,
    kPrint,
    kFor,  ///< A list of variables, items, condition, body, else.
    kSet,  ///< A variable or an item of one, value.
  };

  Kind kind = Kind::kLiteral;
  std::string name;
  std::vector<Node> parts;
  Json value;  ///< Of a literal.
  size_t height = 0;
};

/// The tree is shallow enough to walk by recursion. Throws InputError, naming the line.
Node parse_template(std::string source);

}  // namespace onnxtune::data::jinja
