#pragma once

#include "tasks/task.h"

namespace onnxtune::tasks {

/// The class of a pixel that the model's input leaves out, or that its mask does.
constexpr int32_t kNoClass = -2;

/// The class of each pixel of an image, row by row. Scores are resized bilinearly, and classes
/// that a model gives as such by the nearest. Without a Frame, the image fills the input.
std::vector<int32_t> pixel_classes(const PositionHead& head, const Tensor& output,
                                   const std::optional<data::Frame>& frame, size_t width,
                                   size_t height);

/// The class that a value of a mask stands for.
inline int64_t class_in_mask(std::span<const int64_t> class_of_label, uint16_t value) {
  return value < class_of_label.size() ? class_of_label[value] : kNoClass;
}

}  // namespace onnxtune::tasks
