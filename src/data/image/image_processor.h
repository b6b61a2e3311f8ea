#pragma once

#include <array>
#include <span>

#include "base/value_info.h"
#include "data/image/recipe.h"
#include "exec/warnings.h"

namespace onnxtune {

/// The model's only input, or the one beside a `pixel_mask`; else null.
const ValueInfo* image_input(std::span<const ValueInfo> inputs);

/// Turns images into a model's input, in two steps so that samples can be cached as bytes.
class Preprocessor {
 public:
  /// Throws InputError unless the model has an `image_input` that can take an image, and the
  /// options say how.
  Preprocessor(std::span<const ValueInfo> inputs, const ImageOptions& given, Warnings& warnings);

  /// How many images the model takes at once.
  size_t batch() const { return batch_; }

  /// uint8 [1, height, width, channels], at the model's size. A config may add ExtraChannels.
  /// Throws InputError for an image that the config cannot bring to a size that the model takes.
  Tensor to_pixels(Image image) const;
  /// From `batch()` of those, joined.
  Tensor to_input(const Tensor& pixels) const;
  /// That, and the `pixel_mask` if the model takes one, in the order of its inputs.
  Tensors to_feed(const Tensor& pixels) const;

  /// A digest of everything that `to_input` does.
  uint64_t hash() const;

 private:
  void read_layout(const ValueInfo& input);
  void build_tables();
  void choose_size(const ValueInfo& input, const ImageOptions& given, Warnings& warnings);
  bool takes(Sides sides) const;
  Image framed(const Image& image) const;
  Tensor to_mask(const Tensor& pixels, const ValueInfo& mask) const;

  ImageRecipe recipe_;
  std::string config_;  ///< The file that the recipe is from; empty for a preset.
  ValueInfo input_;
  bool has_batch_axis_ = true;
  bool channels_first_ = true;
  size_t batch_ = 1;
  size_t channels_ = 0;
  Dim height_;
  Dim width_;
  std::optional<ValueInfo> mask_;
  bool mask_first_ = false;
  /// For each channel of the model, the value of each pixel level.
  std::vector<std::array<float, 256>> tables_;
};

/// Of what Preprocessor::to_pixels gave.
Image first_image(const Tensor& pixels);

}  // namespace onnxtune
