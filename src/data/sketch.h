#pragma once

#include <compare>
#include <vector>

#include "base/tensor.h"
#include "data/truth.h"

namespace onnxtune::data {

/// A sample, shrunk to what it takes to tell whether its rows look like those of another.
struct SampleSketch {
  /// The cells that stand for one input.
  struct Part {
    size_t cells = 0;
    bool is_table = false;  ///< Each cell is one value, perhaps in a unit of its own.
    size_t image_side = 0;  ///< The shorter side of an image; 0 for anything else.

    auto operator<=>(const Part&) const = default;
  };
  std::vector<Part> parts;
  Tensor cells;   ///< float32 [rows, cells]: the means of blocks of values.
  Tensor exact;   ///< uint64 [rows]: a hash of all of a row.
  Tensor tokens;  ///< uint64 [rows]: a hash of its shapes and ids, which are only equal or not.

  size_t rows() const { return exact.defined() ? exact.size() : 0; }
};

/// A sample has several rows if all its inputs have the same first axis, as a batch does.
/// Rows of text, which have a token mask in `truth`, are equal or not, whatever their padding.
/// For a clip, `sample` must be its fields, of which the last is its outline.
SampleSketch sketch_of(const Tensors& sample, const Truth& truth = {});

/// What is kept of a sample after one reading.
struct SampleDigest {
  std::vector<uint64_t> hashes;
  SampleSketch sketch;  ///< Empty unless near-copies are looked for.
};

}  // namespace onnxtune::data
