#pragma once

#include <functional>

#include "data/image/resize.h"

namespace onnxtune::data {

/// What a pixel may hold after its colours.
enum class ExtraChannels : std::uint8_t {
  kNone,
  kMask,       ///< One, which is 0 on padding that the model gets as 0.
  kFractions,  ///< One for each colour: the 256ths of a level to add to it.
};

/// The resizing, cropping and padding that a recipe asks for.
struct Framing {
  /// Empty if a Fit does it. Throws InputError for an image that is too small or too large for it.
  std::function<Image(const Image&, Interpolation)> apply;
  /// Where `apply` puts an image of these sides; nothing if it turns the image. Throws likewise.
  std::function<std::optional<Frame>(Sides)> frame;
  std::optional<Sides> sides;  ///< Of the result, unless they follow the image.
  ExtraChannels extra = ExtraChannels::kNone;
};

/// input = (pixel / divisor - mean) / deviation, with the channels in the model's order.
struct Scaling {
  float divisor = 1;
  std::vector<float> mean{0};
  std::vector<float> deviation{1};
  bool bgr = false;
};

/// How images are prepared: a preset or a model's config, and what the options change in it.
struct ImageRecipe {
  Scaling scaling;
  Framing framing;
  Fit fit;
  Interpolation filter = Interpolation::kBilinear;
  size_t channels = 3;  ///< For an input that leaves them symbolic.
  /// Another size that the config is meant for, and the crop share that goes with it.
  std::optional<std::pair<Sides, double>> test_size;
};

/// The preset of the options, or else their config, as the other options refine it. Throws
/// InputError.
ImageRecipe image_recipe(const ImageOptions& options);

}  // namespace onnxtune::data
