#pragma once

#include "diff/diff_model.h"

namespace onnxtune {

/// Turns a feed of one model into one of another: the order, the layout and the type.
class InputBridge {
 public:
  /// `example` is a feed of `from`. Throws InputError if an input has no counterpart.
  InputBridge(std::span<const ValueInfo> from, const Tensors& example,
              std::span<const ValueInfo> to, const std::vector<std::string>& order);

  /// Throws InputError for a sample that does not fit.
  Tensors operator()(const Tensors& feed) const;
  /// What it does that the names do not say.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  /// The values for the input `index`: floats if the two models have other scales.
  Tensor source_of(size_t index, const Tensors& feed) const;

  std::span<const ValueInfo> from_;
  std::span<const ValueInfo> to_;
  std::vector<size_t> sources_;
  std::vector<std::string> notes_;
};

}  // namespace onnxtune
