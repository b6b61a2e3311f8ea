#pragma once

#include <array>
#include <functional>

#include "graph/wiring.h"

// Strided slices of an image.

namespace onnxtune::graph {

/// Every `step`th row and column of `source`, from `start` on.
struct Lattice {
  std::string source;
  std::array<int64_t, 2> start{0, 0};
  std::array<int64_t, 2> step{1, 1};
};

/// The sizes of a value; with -1, or none, where they are not known.
using SizesOf = std::function<Shape(const std::string&)>;

/// Follows `value` back through Slices that run to the end of the rows or the columns.
Lattice lattice_of(const Graph& graph, const Wiring& wiring, const std::string& value,
                   const SizesOf& sizes = {});

/// The parts of `node`'s result along the channels, if they hold each pixel of one image once.
std::vector<Lattice> parts_of(const Graph& graph, const Wiring& wiring, const Node& node,
                              const SizesOf& sizes = {});

/// [M, parts x C, H, W] becomes [M, C, H x step, W x step], with 0 where no part reads.
Tensor interleaved(const Tensor& weight, std::span<const Lattice> parts);

}  // namespace onnxtune::graph
