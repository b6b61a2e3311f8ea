#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "exec/record.h"
#include "onnxtune/options.h"
#include "quant/activations.h"
#include "quant/quant_params.h"

namespace onnxtune::quant {

/// Bins by a float's sign, exponent and first mantissa bits. That needs no range in advance, so
/// one pass is enough; and whole-number counts are the same in any order.
class Histogram {
 public:
  struct Bin {
    float inner;  ///< The edge nearer to zero.
    float outer;
    double count;
  };

  Histogram();

  /// Adds one sample. The extremes come from all its finite values, the counts from an even part.
  void add(std::span<const float> values);

  /// For another rank, which merges it into its own.
  exec::Record record() const;
  void merge(const exec::Record& other);

  /// Those that are not empty. On each side of zero, they are in order from there.
  std::vector<Bin> bins() const;
  /// How far the furthest few samples went above and below zero, furthest first.
  std::span<const float> peaks() const { return peaks_; }
  std::span<const float> depths() const { return depths_; }
  bool all_zero() const { return depths_.front() == 0 && peaks_.front() == 0; }

 private:
  std::vector<uint64_t> counts_;
  std::vector<float> peaks_;
  std::vector<float> depths_;
};

/// What the graph and the target say about a tensor's range.
struct RangeContext {
  Bounds bounds;  ///< Later samples may go further than any so far, but never past these.
  bool symmetric = false;
  Activation activation = identity;  ///< Errors count by what this makes of them.
  int bits = kNarrowBits;
};

/// An activation's quantization parameters, by one of the methods in docs/formats.md.
QuantParams choose_params(const Histogram& histogram, Calibration method,
                          const RangeContext& context = {});

}  // namespace onnxtune::quant
