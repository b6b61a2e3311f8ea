#pragma once

#include <functional>
#include <string>

#include "data/truth.h"

namespace onnxtune::data {

/// One sample of a Dataset, but for its inputs, which are read when they are needed.
struct Example {
  std::string name;
  size_t index = 0;           ///< In its source.
  bool from_holdout = false;  ///< That source is DataOptions::holdout_data.
  Truth truth;
  /// Which rows of its batch have no near-copy before them; empty if all.
  std::vector<bool> new_rows;
  /// Null without a mask. Gives the class of each pixel of the upright image: uint16 [height,
  /// width].
  std::function<Tensor()> read_mask;
};

inline Truth class_truth(std::vector<int64_t> classes) {
  if (classes.empty()) return {};
  return {{kClassesField, vector_tensor(std::move(classes))}};
}

}  // namespace onnxtune::data
