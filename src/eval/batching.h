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
  /// and gives the first the result that it has alone.
  static std::optional<Batching> find(std::span<const ValueInfo> inputs, const Tensors& first,
                                      const Tensors& second, const data::RunReference& run);

  /// How many samples a batch may hold.
  size_t most_samples() const { return most_samples_; }
  /// The same for feeds that join without a change.
  std::string kind_of(const Tensors& feed) const;
  /// Each feed is cut or repeated to the shapes of the first, and takes the first's values for the
  /// inputs that have no batch axis.
  Tensors join(std::span<const Tensors> feeds) const;
  /// The outputs of one of the `count` feeds that were joined.
  Tensors part(const Tensors& outputs, size_t index, size_t count) const;

 private:
  bool fits(const Tensors& first, const Tensors& second, const data::RunReference& run);

  std::vector<std::optional<size_t>> input_axes_;
  std::vector<std::optional<size_t>> output_axes_;
  size_t most_samples_ = 0;
};

}  // namespace onnxtune::eval
