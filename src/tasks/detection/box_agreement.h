#pragma once

#include "tasks/detection/boxes.h"
#include "tasks/metric.h"

namespace onnxtune::tasks {

struct ComparedBox {
  Box box;
  bool matched = false;  ///< By one of the other side.
};

/// The confident boxes of the reference, and those of the model.
std::array<std::vector<ComparedBox>, 2> compare_boxes(const DetectorHead& head,
                                                      const data::Example& example,
                                                      const Tensors& reference,
                                                      const Tensors& outputs, size_t image = 0);

/// How far the scores and the edges of the reference's objects moved, and the weight of those. It
/// is smooth, and background adds nothing to it.
Share box_error(const Observation& seen);

}  // namespace onnxtune::tasks
