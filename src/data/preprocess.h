#pragma once

#include <array>
#include <span>

#include "base/context.h"
#include "base/value_info.h"
#include "data/image.h"

namespace onnxtune {

/// Turns images into a model's input, in two steps so that samples can be cached as bytes.
class Preprocessor {
 public:
  /// Throws InputError unless the model has one input that can take an image, and the options
  /// say how.
  Preprocessor(std::span<const ValueInfo> inputs, const ImageOptions& given, Context& context);

  /// How many images the model takes at once.
  size_t batch() const { return batch_; }

  /// uint8 [1, height, width, channels], at the model's size.
  Tensor to_pixels(Image image) const;
  /// From `batch()` of those, joined.
  Tensor to_input(const Tensor& pixels) const;

  /// A digest of everything that `to_input` does.
  uint64_t hash() const;

 private:
  void read_layout(const ValueInfo& input);
  void build_tables(const ImageOptions& options, Context& context);

  DataType type_ = DataType::kFloat;
  bool has_batch_axis_ = true;
  bool channels_first_ = true;
  size_t batch_ = 1;
  size_t channels_ = 0;
  Dim height_;
  Dim width_;
  Resize resize_ = Resize::kCrop;
  double crop_share_ = 1;
  bool bgr_ = false;
  /// For each channel of the model, the value of each pixel level.
  std::vector<std::array<float, 256>> tables_;
};

/// Of what Preprocessor::to_pixels gave.
Image first_image(const Tensor& pixels);

}  // namespace onnxtune
