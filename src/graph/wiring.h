#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace onnxtune::graph {

/// Who writes and who reads each value of one graph, by node index. A snapshot: it does not follow
/// later edits.
class Wiring {
 public:
  explicit Wiring(const Graph& graph);

  std::optional<size_t> producer(const std::string& value) const;
  /// In node order, once per read. A node reads what its bodies read.
  std::span<const size_t> readers(const std::string& value) const;
  bool is_output(const std::string& value) const { return outputs_.contains(value); }
  /// The node that reads `value`, if it is read just once and is not an output of the graph.
  std::optional<size_t> only_reader(const std::string& value) const;

 private:
  std::unordered_map<std::string, size_t> producers_;
  std::unordered_map<std::string, std::vector<size_t>> readers_;
  std::unordered_set<std::string> outputs_;
};

/// Hands out names that no node or value of a graph, or of a body inside it, has.
class Namer {
 public:
  explicit Namer(const Graph& graph);
  /// `wanted`, with a number after it if need be.
  std::string fresh(const std::string& wanted);
  /// How many names are taken.
  size_t size() const { return taken_.size(); }

 private:
  std::unordered_set<std::string> taken_;
};

using Renames = std::unordered_map<std::string, std::string>;

/// Makes a node, and the bodies inside it, read other values.
void rename_reads(Node& node, const Renames& renames);

/// Removes the nodes and constants that no output depends on. Nodes must be sorted.
void prune(Graph& graph);

/// The model with `values` as its outputs, and all its inputs.
Model expose(Model model, const std::vector<std::string>& values);

/// The part of a sorted model that computes `outputs` from `inputs`, which may be any of its
/// values. Inputs that the part does not need are left out.
Model extract(const Model& model, const std::vector<ValueInfo>& inputs,
              const std::vector<std::string>& outputs);

}  // namespace onnxtune::graph
