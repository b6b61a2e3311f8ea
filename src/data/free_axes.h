#pragma once

#include <map>
#include <span>

#include "base/value_info.h"

namespace onnxtune::data {

/// By the name of a free axis.
using AxisSizes = std::map<std::string, int64_t>;

/// For an axis: a size that the model takes, then others that are worth a try.
using SizeHints = std::map<std::string, std::vector<int64_t>>;

/// The sizes that a model's inputs leave open. Dimensions of one symbol are one axis, and so are
/// all first dimensions that have none. One such as "2*a + b" follows from other axes.
class FreeAxes {
 public:
  explicit FreeAxes(std::span<const ValueInfo> inputs);

  /// For people: the symbol, unless a tracer made that up.
  std::string title(const std::string& axis) const { return axes_.at(axis).title; }

  /// The inputs with every size fixed; nothing if one would be negative, or a tensor too large.
  std::optional<std::vector<ValueInfo>> at(const AxisSizes& sizes) const;
  /// Of the axes that are a dimension of their own in a feed.
  AxisSizes sizes_in(const Tensors& feed) const;
  /// The inputs, with the axes of these shapes fixed wherever they occur. See InterfaceOptions.
  std::vector<ValueInfo> with_shapes(
      std::span<const std::pair<std::string, std::vector<int64_t>>> shapes) const;

  /// Sizes to start from, the likeliest to be taken first.
  std::vector<AxisSizes> first_sizes(const SizeHints& hints) const;
  /// Those that show a frozen axis: each alone at 1, odd, doubled and long; and several together.
  std::vector<AxisSizes> other_sizes(const AxisSizes& first, const SizeHints& hints) const;

 private:
  struct Axis {
    std::string title;
    bool is_batch = false;
  };

  /// Leaves open what `sizes` does not decide.
  std::vector<ValueInfo> resolved(const AxisSizes& sizes) const;

  std::vector<ValueInfo> inputs_;  ///< Every free dimension has a symbol.
  std::map<std::string, Axis> axes_;
};

}  // namespace onnxtune::data
