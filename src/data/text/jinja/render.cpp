#include "data/text/jinja/render.h"

#include <ranges>
#include <utility>
#include <vector>

#include "base/error.h"
#include "data/text/jinja/builtins.h"
#include "data/text/jinja/values.h"

namespace onnxtune::data::jinja {
namespace {

/// Work is counted as the bytes of the values that are made, and this much for each step.
constexpr size_t kWorkOfStep = 200;
constexpr size_t kMostWork = 500'000'000;

Json loop_state(const Json& items, size_t index) {
  const int64_t count = std::ssize(items);
  const auto i = static_cast<int64_t>(index);
  Json state{{"index", i + 1},        {"index0", i},
             {"revindex", count - i}, {"revindex0", count - i - 1},
             {"first", i == 0},       {"last", i + 1 == count},
             {"length", count}};
  if (i > 0) state["previtem"] = items[index - 1];
  if (i + 1 < count) state["nextitem"] = items[index + 1];
  return state;
}

class Renderer {
 public:
  explicit Renderer(Json variables) { scopes_.push_back(std::move(variables)); }

  std::string run(const Node& root) {
    execute(root);
    return std::move(out_);
  }

 private:
  using Kind = Node::Kind;

  void spend(size_t bytes) {
    work_ += kWorkOfStep + bytes;
    if (work_ > kMostWork) throw input_error("it takes too many steps");
  }

  Json* find(const std::string& name) {
    for (Json& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.find(name); found != scope.end()) return &*found;
    }
    return nullptr;
  }

  void execute(const Node& node) {
    spend(0);
    const std::vector<Node>& parts = node.parts;
    switch (node.kind) {
      case Kind::kPrint: append_checked(out_, printed(evaluate(parts[0]))); break;
      case Kind::kChoice: execute(parts[is_true(evaluate(parts[0])) ? 1 : 2]); break;
      case Kind::kSet: assign(parts[0], evaluate(parts[1])); break;
      case Kind::kFor: run_loop(node); break;
      default:
        for (const Node& part : parts) execute(part);
    }
  }

  void assign(const Node& target, Json value) {
    if (target.kind == Kind::kVariable) {
      scopes_.back()[target.name] = std::move(value);
      return;
    }
    const std::string& name = target.parts[0].name;
    Json* const space = find(name);
    if (!space || !space->is_object()) throw input_error("'{}' is not a namespace", name);
    (*space)[string_in(target.parts[1].value)] = std::move(value);
  }

  /// What a pass of a loop sets is gone after it.
  void open_scope(const std::vector<Node>& variables, const Json& item) {
    const size_t count = variables.size();
    if (count > 1 && (!item.is_array() || item.size() != count))
      throw input_error("an item does not have the {} values that a loop names", count);
    scopes_.push_back(Json::object());
    for (size_t i = 0; i < count; ++i) assign(variables[i], count > 1 ? item[i] : item);
  }

  void run_loop(const Node& node) {
    const std::vector<Node>& variables = node.parts[0].parts;
    Json items = Json::array();
    for (const Json& item : items_of(evaluate(node.parts[1]))) {
      open_scope(variables, item);
      if (is_true(evaluate(node.parts[2]))) items.push_back(item);
      scopes_.pop_back();
    }
    for (size_t i = 0; i < items.size(); ++i) {
      open_scope(variables, items[i]);
      scopes_.back()["loop"] = loop_state(items, i);
      execute(node.parts[3]);
      scopes_.pop_back();
    }
    if (!items.empty()) return;
    open_scope({}, {});
    execute(node.parts[4]);
    scopes_.pop_back();
  }

  Json evaluate(const Node& node) {
    Json value = compute(node);
    spend(checked_size(value));
    return value;
  }

  Json compute(const Node& node) {
    const std::vector<Node>& parts = node.parts;
    switch (node.kind) {
      case Kind::kLiteral: return node.value;
      case Kind::kVariable: {
        const Json* const value = find(node.name);
        return value ? *value : undefined();
      }
      case Kind::kItem: {
        // Saves a copy of the whole chat for each look at one message.
        const Json key = evaluate(parts[1]);
        const Json* const known = parts[0].kind == Kind::kVariable ? find(parts[0].name) : nullptr;
        if (known && known->is_structured()) return item_of(*known, key);
        return item_of(evaluate(parts[0]), key);
      }
      case Kind::kAnd:
      case Kind::kOr: {
        Json left = evaluate(parts[0]);
        if (is_true(left) == (node.kind == Kind::kOr)) return left;
        return evaluate(parts[1]);
      }
      case Kind::kChoice: return evaluate(parts[is_true(evaluate(parts[0])) ? 1 : 2]);
      default: break;
    }
    if (node.kind == Kind::kFunction && node.name == "namespace") return make_namespace(parts);
    std::vector<Json> arguments;
    for (const Node& part : parts) {
      if (part.kind == Kind::kKeyword)
        throw input_error("the argument '{}' of '{}' is not supported", part.name, node.name);
      arguments.push_back(evaluate(part));
    }
    return combine(node, arguments);
  }

  Json make_namespace(const std::vector<Node>& members) {
    Json space = Json::object();
    for (const Node& member : members) {
      if (member.kind != Kind::kKeyword) throw input_error("a namespace's members must have names");
      space[member.name] = evaluate(member.parts[0]);
    }
    return space;
  }

  static Json combine(const Node& node, const std::vector<Json>& values) {
    switch (node.kind) {
      case Kind::kDict: {
        Json record = Json::object();
        for (size_t i = 0; i < values.size(); i += 2) record[string_in(values[i])] = values[i + 1];
        return record;
      }
      case Kind::kSlice: return slice_of(values[0], values[1], values[2], values[3]);
      case Kind::kOperator:
        if (node.name == "not") return !is_true(values[0]);
        return apply_operator(node.name, values[0], values[1]);
      case Kind::kFunction: return call_function(node.name, values);
      case Kind::kMethod: return call_method(node.name, values);
      case Kind::kFilter: return apply_filter(node.name, values);
      case Kind::kTest: return passes_test(node.name, values);
      default: return values;
    }
  }

  std::vector<Json> scopes_;
  std::string out_;
  size_t work_ = 0;
};

}  // namespace

std::string render(const Node& root, Json variables) {
  return Renderer(std::move(variables)).run(root);
}

}  // namespace onnxtune::data::jinja
