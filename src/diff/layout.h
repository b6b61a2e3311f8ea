#pragma once

#include <optional>

#include "base/value_info.h"

// The same values in the layouts of different frameworks.

namespace onnxtune::diffing {

enum class Relayout : std::uint8_t { kNone, kUnitAxes, kChannelsLast, kChannelsFirst };

/// What gives `shape` those dimensions: the first of the enum that does.
std::optional<Relayout> find_relayout(const Shape& shape, const std::vector<Dim>& dims);

/// The tensor in that layout, or as it is if no relayout leads there.
Tensor fit_to(const Tensor& tensor, const std::vector<Dim>& dims);
Tensor fit_to(const Tensor& tensor, const Shape& shape);

bool can_fit(const Shape& shape, const Shape& target);

/// Each of `blocks` equal parts of a plain tensor, seen as a matrix of `rows` rows, is transposed.
Tensor transposed(const Tensor& tensor, size_t blocks, size_t rows, Shape result);

}  // namespace onnxtune::diffing
