#pragma once

#include "formats/lower.h"

namespace onnxtune::formats {

/// A model of which any plan in its search space can be built at once.
struct Prepared {
  quant::Network network;
  SearchSpace space;
  Encodings encodings;

  graph::Model build(const quant::Plan& plan) const { return lower(network, encodings, plan); }
  size_t bytes(size_t layer, Format format) const {
    return layer_bytes(network, encodings, layer, format);
  }
};

}  // namespace onnxtune::formats
