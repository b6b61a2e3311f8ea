#pragma once

#include "formats/lower.h"

namespace onnxtune::formats {

/// One file of a model that has several. Its layers take the formats and the codes of those that
/// have the same weights in the network that stands for them all.
struct GraphFile {
  quant::Network network;
  std::vector<std::optional<size_t>> leaders;  ///< By layer. One without stays in float.
};

/// Forbids in `space` the formats that the file's layers cannot take.
GraphFile follow(quant::Network file, const quant::Network& whole, SearchSpace& space);

/// A model of which any plan in its search space can be built at once.
struct Prepared {
  quant::Network network;
  SearchSpace space;
  Encodings encodings;
  std::vector<GraphFile> files;  ///< Empty if the network is the model's only graph.

  graph::Model build(const quant::Plan& plan) const { return lower(network, encodings, plan); }
  /// What is deployed: a model for each file.
  std::vector<graph::Model> build_files(const quant::Plan& plan) const;
  /// How many of the files hold the layer's weight.
  size_t copies(size_t layer) const;
  /// Of all the files.
  size_t bytes(size_t layer, Format format) const;
  size_t bytes(const quant::Plan& plan) const;
};

}  // namespace onnxtune::formats
