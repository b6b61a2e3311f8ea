#pragma once

#include <span>
#include <utility>
#include <vector>

#include "graph/weight_layout.h"
#include "quant/error_model.h"
#include "quant/kernels.h"
#include "quant/quant_params.h"

// Error-compensated rounding (GPTQ) of several channels at once. Every format's rounding ends here.

namespace onnxtune::quant {

/// Neighbouring channels of one group, side by side. Its matrices are by column, then lane.
struct Lanes {
  /// Those from `first` on, as many as are rounded well together, but none from `end` on.
  Lanes(std::span<const float> weight, const graph::WeightLayout& layout, size_t first, size_t end);

  size_t count;
  std::vector<float> values;  ///< The weights, and once they are rounded their codes.
  size_t block = SIZE_MAX;    ///< How many columns share a scale.
  std::vector<float> scales;  ///< By block, then lane.
  /// If set, a value is (code + dither) x scale.
  std::optional<MatrixView<const float>> dither;
  /// If not 0, the kernel's taps. The codes of each two input channels at one tap then sum to at
  /// most kPairLimit.
  size_t paired_taps = 0;

  std::span<float> column(size_t index) { return std::span(values).subspan(index * count, count); }
  /// The column whose codes are summed with this one's.
  size_t partner(size_t index) const {
    return index / paired_taps % 2 == 0 ? index + paired_taps : index - paired_taps;
  }
};

/// Calls `visit` for the channels from `first` up to `end`, with the first channel of each Lanes.
template <typename Visit>
void for_each_lanes(const Tensor& weight, const graph::WeightLayout& layout, size_t first,
                    size_t end, const Visit& visit) {
  while (first < end) {
    Lanes lanes(weight.values<float>(), layout, first, end);
    visit(lanes, std::exchange(first, first + lanes.count));
  }
}

/// Rounds column by column, and pushes each error onto the columns still to come. Returns the
/// squared error that is left in the layer's output.
double round_lanes(Lanes& lanes, const ErrorModel& model, Bounds codes);

/// The same, with the error of each lane.
std::vector<float> round_each_lane(Lanes& lanes, const ErrorModel& model, Bounds codes);

}  // namespace onnxtune::quant
