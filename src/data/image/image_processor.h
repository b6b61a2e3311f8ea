#pragma once

#include <array>
#include <span>

#include "base/value_info.h"
#include "data/image/recipe.h"
#include "data/processor.h"
#include "exec/warnings.h"

namespace onnxtune::data {

/// The model's only input, or the one beside a `pixel_mask`; else null.
const ValueInfo* image_input(std::span<const ValueInfo> inputs);

/// The first image in what ImageProcessor::to_pixels gave.
Image first_image(const Tensor& pixels);

/// Turns images into a model's input. A sample's one field is its pixels, at the model's size.
class ImageProcessor final : public Processor {
 public:
  /// Throws InputError unless the model has an `image_input` that can take an image, and the
  /// options say how.
  ImageProcessor(std::span<const ValueInfo> inputs, const ImageOptions& given,
                 exec::Warnings& warnings);

  /// How many images the model takes at once.
  size_t batch() const { return batch_; }

  /// uint8 [1, height, width, channels], at the model's size. A config may add ExtraChannels.
  /// Throws InputError for an image that the config cannot bring to a size that the model takes.
  Tensor to_pixels(Image image) const;
  /// Where to_pixels() puts an image of these sides; nothing if it turns the image. May throw as
  /// that does.
  std::optional<Frame> frame(Sides own) const;
  /// From `batch()` of those, joined.
  Tensor to_input(const Tensor& pixels) const;
  /// That, and the `pixel_mask` if the model takes one, in the order of its inputs.
  Tensors to_feed(const Tensors& fields) const override;

  uint64_t hash() const override;
  std::optional<Image> picture(const Tensors& fields) const override {
    return first_image(fields.front());
  }

 private:
  void read_layout(const ValueInfo& input);
  void build_tables();
  void choose_size(const ValueInfo& input, const ImageOptions& given, exec::Warnings& warnings);
  bool takes(Sides sides) const;
  Sides input_sides(Sides image) const;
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

}  // namespace onnxtune::data
