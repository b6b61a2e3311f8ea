#pragma once

#include "base/tensor.h"
#include "onnxtune/options.h"

// Outputs seen as rows of class scores.

namespace onnxtune::diffing {

/// What is done to an output's last axis before it is compared.
struct ClassView {
  bool softmax = false;
  Background dropped = Background::kNone;
  bool holds_probabilities = false;  ///< Then they are scaled back to a sum of 1 after a drop.

  bool changes_values() const { return softmax || dropped != Background::kNone; }
};

Tensor viewed(const Tensor& output, const ClassView& view);

/// The length of a row; 0 unless the tensor holds floats.
size_t classes_in(const Tensor& tensor);
bool holds_probabilities(const Tensor& tensor);
/// With room for the rounding of probabilities.
bool lies_in_unit_range(const Tensor& tensor);
bool has_extra_class(const Tensor& tensor, const Tensor& other);

}  // namespace onnxtune::diffing
