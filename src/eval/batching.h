#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/value_info.h"
#include "data/missing_values.h"

namespace onnxtune::eval {

/// How several samples go through a model as one batch, and come apart again.
class Batching {
 public:
  /// Nothing unless the inputs have a free axis along which the model takes two samples at once,
  /// and gives a result for each. An axis along which they keep their own results is preferred.
  static std::optional<Batching> find(std::span<const ValueInfo> inputs, const Tensors& first,
                                      const Tensors& second, const data::RunReference& run);

  /// Whether even the float model's outputs depend on the batch, as a mean over it or noise does.
  bool mixes_rows() const { return mixes_rows_; }
  /// How many samples a batch may hold.
  size_t most_samples() const { return most_samples_; }
  /// The same for feeds that join without a change.
  std::string kind_of(const Tensors& feed) const;
  /// Each feed is cut and padded to the shapes of the first, and takes the first's values for the
  /// inputs that have no batch axis.
  Tensors join(std::span<const Tensors> feeds) const;
  /// The outputs of one of the `count` feeds that were joined, in the shapes that it has `alone`.
  Tensors part(const Tensors& outputs, size_t index, size_t count, const Tensors& alone) const;

 private:
  bool fits(const Tensors& first, const Tensors& second, const data::RunReference& run);

  std::vector<std::optional<size_t>> input_axes_;
  std::vector<std::optional<size_t>> output_axes_;
  size_t most_samples_ = 0;
  bool mixes_rows_ = false;
};

/// Whether an input has a free axis that comes first, or is called a batch.
bool may_take_batches(std::span<const ValueInfo> inputs);

}  // namespace onnxtune::eval
