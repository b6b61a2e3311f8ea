#pragma once

#include <map>

#include "engine/engine.h"
#include "graph/wiring.h"

// Running a graph one piece at a time.

namespace onnxtune::engine {

/// One sample's values at a cut.
using Values = std::map<std::string, Tensor>;

/// The values that cross from the nodes before a position to the nodes from it on, or to the end.
std::vector<std::string> crossing(const graph::Graph& graph, const graph::Wiring& wiring,
                                  size_t position);

Values input_values(const graph::Graph& graph, const Tensors& feed);

/// Their types and ranks, as the inputs of a Part.
std::vector<ValueInfo> as_inputs(const Values& values);

/// A session that takes values from a cut, and gives those of `wanted` that it lacks.
class Part {
 public:
  Part(const graph::Model& model, const std::vector<ValueInfo>& given,
       std::vector<std::string> wanted, const Engine& engine);

  Values run(const Values& given) const;

 private:
  std::vector<std::string> wanted_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::unique_ptr<Session> session_;
};

}  // namespace onnxtune::engine
