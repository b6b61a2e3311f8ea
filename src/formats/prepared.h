#pragma once

#include "formats/lower.h"
#include "graph/rewrite/fuse.h"

namespace onnxtune::formats {

/// One file of a model that has several. Its layers take the formats and the codes of those that
/// have the same weights in the network that stands for them all.
struct GraphFile {
  quant::Network network;
  std::vector<std::optional<size_t>> leaders;  ///< By layer. One without stays in float.
  graph::Fusions fusions;                      ///< Those that its network has.
};

/// Forbids in `space` the formats that the file's layers cannot take.
GraphFile follow(quant::Network file, const quant::Network& whole, SearchSpace& space);

/// A model's graphs with fusions, which compute the same. Empty if there are none.
using FusedFiles = std::vector<GraphFile>;

std::vector<graph::Fusions> fusions_of(const FusedFiles& files);

/// Another form of a file, with the same weights.
GraphFile with_model(const GraphFile& file, graph::Model model, graph::Fusions fusions = {});

/// A model of which any plan in its search space can be built at once.
struct Prepared {
  quant::Network network;
  SearchSpace space;
  Encodings encodings;
  std::vector<GraphFile> files;  ///< Empty if the network is the model's only graph.
  /// For plans in block formats. No timing chose these, so `smallest` is the same in every run.
  FusedFiles fused_blocks;
  FusedFiles fused_dynamic;  ///< For plans with dynamic ranges, which are made for speed.

  /// `files`, or the network as its own file.
  std::vector<GraphFile> plain_files() const;
  const FusedFiles& fused_for(const quant::Plan& plan) const;
  graph::Model build(const GraphFile& file, const quant::Plan& plan,
                     Unpacking unpacking = Unpacking::kByRuntime) const;
  /// The network, in which every value keeps its name.
  graph::Model build(const quant::Plan& plan, Unpacking unpacking = Unpacking::kByRuntime) const {
    return lower(network, encodings, plan, unpacking);
  }
  /// A model for each file, with its fusions.
  std::vector<graph::Model> build_named_files(const quant::Plan& plan,
                                              Unpacking unpacking = Unpacking::kByRuntime) const;
  /// The same, to be measured and not saved.
  std::vector<graph::Model> build_trial(const quant::Plan& plan) const {
    return build_named_files(plan, Unpacking::kHere);
  }
  /// What is deployed: those, with short names where that pays.
  std::vector<graph::Model> build_files(const quant::Plan& plan) const;
  /// How many of the files hold the layer's weight.
  size_t copies(size_t layer) const;
  /// Of all the files.
  size_t bytes(size_t layer, Format format) const;
  size_t bytes(const quant::Plan& plan) const;
};

}  // namespace onnxtune::formats
