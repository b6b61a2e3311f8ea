#pragma once

#include <functional>
#include <string>

#include "data/truth.h"

namespace onnxtune::data {

/// A whole clip, for a model that takes a frame at each step and carries state to the next.
struct Stream {
  size_t input = 0;            ///< That takes the frames.
  std::vector<size_t> states;  ///< The inputs that take state.
  Tensors first_feed;          ///< With empty state.
  Tensors frames;
  /// The sample's own feed holds steps from within the clip. These are the frames that follow them.
  Tensor after_feed;
};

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
  /// Null unless the model takes the sample step by step.
  std::function<Stream()> read_stream;
};

inline Truth class_truth(std::vector<int64_t> classes) {
  if (classes.empty()) return {};
  return {{kClassesField, vector_tensor(std::move(classes))}};
}

}  // namespace onnxtune::data
