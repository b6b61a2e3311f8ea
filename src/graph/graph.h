#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/tensor.h"
#include "base/value_info.h"

namespace onnxtune::graph {

/// An attribute of a kind that we never read, still encoded.
struct OpaqueAttribute {
  std::string encoded;
};

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, Tensor, OpaqueAttribute>;

/// Of ONNX Runtime's own operators.
constexpr const char* kRuntimeDomain = "com.microsoft";

struct Body;

/// An empty input or output name means that the optional value is absent.
struct Node {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
  std::vector<Body> bodies;  ///< The graphs of If, Loop and Scan.
  std::string domain;        ///< Empty for standard operators.
  std::string overload;
  std::string doc;  ///< Written, but never read from a file.

  /// Whether this is the standard operator of that name.
  bool is(std::string_view standard_op) const { return domain.empty() && op == standard_op; }
  /// Whether the operator has one of these names, in any domain.
  bool named(std::initializer_list<std::string_view> ops) const {
    return std::ranges::contains(ops, op);
  }
  /// Empty if absent.
  const std::string& input(size_t index) const;

  template <typename T>
  T attribute(const std::string& key, const T& fallback) const {
    const auto found = attributes.find(key);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value ? *value : fallback;
  }
};

/// A value type: a copy costs O(nodes), because tensors are shared.
struct Graph {
  std::string name;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<Node> nodes;
  std::map<std::string, Tensor> constants;
  /// Sparse constants, and those whose type is not plain, still encoded.
  struct OpaqueConstant {
    std::string encoded;
    bool sparse = false;
  };
  std::map<std::string, OpaqueConstant> opaque_constants;
  std::string extras;  ///< The fields that we do not model, still encoded.

  /// Null unless `value` is a constant of this very graph.
  const Tensor* constant(const std::string& value) const;
};

struct Body {
  std::string attribute;
  Graph graph;
};

struct Model {
  Graph graph;
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;  ///< By domain.
  std::string extras;                     ///< Metadata and local functions, still encoded.

  /// The version of the standard operators, or 0 if none is declared.
  int64_t opset() const;
};

size_t weight_bytes(const Model& model);
/// Work on such a model trades time for memory.
inline bool is_large(const Model& model) { return weight_bytes(model) > size_t{1} << 30U; }
/// The memory that it takes to load such a model counts.
inline bool is_heavy(const Model& model) { return weight_bytes(model) > 200'000'000; }

/// The prefix of the ids inside `body`: "scope" + "node/then_branch/".
std::string scope_of(const std::string& scope, const Node& node, const Body& body);

/// Calls `visit` for `graph`, whose scope is "", and then for the bodies inside it, at any depth.
void for_each_graph(const Graph& graph,
                    const std::function<void(const Graph&, const std::string& scope)>& visit);
void edit_each_graph(Graph& graph,
                     const std::function<void(Graph&, const std::string& scope)>& edit);

/// The values that a node needs: its inputs, and what its bodies take from outside.
std::vector<std::string> reads(const Node& node);

/// The names that a graph itself gives a value: inputs, constants and node outputs.
std::vector<std::string> definitions(const Graph& graph);

/// The scoped paths of the nodes that a name or a glob stands for.
std::set<std::string> nodes_matching(const Graph& graph, const std::string& pattern);

}  // namespace onnxtune::graph
