#pragma once

#include "diff/mutations.h"
#include "engine/engine.h"
#include "exec/deadline.h"

namespace onnxtune::diffing {

/// The fault that a mutant has.
struct Planted {
  Mutation kind = Mutation::kWeights;
  std::string node;  ///< Its own name,
  std::string path;  ///< and its scoped path.
  std::string op;
  std::string description;
};

struct Mutant : Planted {
  graph::Model model;
};

/// The paths of the nodes that --at names. Throws InputError for a pattern that matches none.
std::set<std::string> nodes_at(const graph::Graph& graph, const std::vector<std::string>& patterns);

/// Gives `take` up to `options.count` valid mutants of a tidy model, one at a time. The kinds take
/// turns, and no node gets one kind twice. A valid mutant passes each of these that the original
/// does: ONNX's checker, loading in stock ONNX Runtime, and running on `feed`, with outputs of the
/// same shapes. Throws InputError for a pattern that matches no node.
void make_mutants(const graph::Model& tidy, const std::optional<Tensors>& feed,
                  const MutateOptions& options, uint64_t seed, const exec::Deadline& deadline,
                  const std::function<void(const Mutant&)>& take);

}  // namespace onnxtune::diffing
