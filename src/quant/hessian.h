#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "exec/record.h"
#include "graph/weight_layout.h"

namespace onnxtune::quant {

/// The inputs that a layer multiplies by its weight, at some of its output positions.
struct Patches {
  /// One row per position, of `groups * columns` values in the order of the weight's layout.
  std::vector<float> values;
  size_t positions = 0;  ///< How many there are in all, chosen or not.
};

/// At most `limit` positions, spread evenly. None if the layer's kind of input is not understood.
Patches sample_patches(const graph::Node& node, const Shape& weight_shape,
                       const graph::WeightLayout& layout, const Tensor& input, size_t limit,
                       Random& random);

/// The means and the Gram matrices of a layer's input patches, gathered as they stream by.
/// Each group has its own matrix, and one wider than 4,096 keeps only blocks on its diagonal.
class Hessian {
 public:
  struct Block {
    size_t first;  ///< Column within the group.
    size_t width;
  };

  static constexpr size_t kMaxBlockWidth = 4096;

  explicit Hessian(const graph::WeightLayout& layout, size_t block_width = kMaxBlockWidth);

  Hessian(const graph::WeightLayout& layout, const exec::Record& record);
  /// For the journal. It points into this object.
  exec::Record record() const;

  /// Takes Patches::values.
  void add(std::vector<float> patches);

  size_t rows() const { return rows_; }
  /// False if there were no patches, or they overflowed.
  bool usable() const;
  std::span<const Block> blocks() const { return blocks_; }

  double mean(size_t group, size_t column) const;
  /// The largest magnitude in a column of the first group.
  float peak(size_t column) const { return peaks_[column]; }
  // These count columns from a block's first.
  /// The mean square of a column. With `centred`, of its distance from its mean.
  double power(size_t group, size_t block, size_t i, bool centred) const;
  /// Sets those of column `i` with each column after it.
  void covariances(size_t group, size_t block, size_t i, std::span<float> row) const;

 private:
  size_t columns_;
  size_t groups_;
  size_t rows_ = 0;
  std::vector<Block> blocks_;
  /// Subtracted before summing, so that a large mean does not cancel the variance's digits.
  std::vector<float> origin_;
  std::vector<double> sums_;
  std::vector<float> peaks_;
  std::vector<std::vector<float>> grams_;  ///< By group, then block. Only j >= i is filled.
};

}  // namespace onnxtune::quant
