#pragma once

#include <array>

#include "data/image/image.h"
#include "data/truth.h"
#include "onnxtune/options.h"

// Resizing gives Pillow's pixels: the filter is widened when shrinking, so that nothing aliases.
// Interpolation::kOpencv gives OpenCV's, which mix two neighbours at any scale.

namespace onnxtune::data {

/// Drops the fractions. Throws InputError if that leaves no pixel, or a side past all use.
Sides whole_sides(double width, double height);

/// The shorter side becomes `edge`, and the longer is truncated, as in torchvision and
/// transformers.
Sides with_shortest_edge(Sides sides, double edge);

using Colour = std::array<uint8_t, 3>;

/// Where a resized image lies on a canvas. What overhangs is cropped, and the rest is padding.
struct CanvasLayout {
  Sides scaled;
  Sides canvas;
  int64_t left = 0;  ///< Of the image's corner on the canvas; negative for a crop.
  int64_t top = 0;
  Colour fill{};
  bool masked = false;  ///< Adds a last channel, which is 0 on the padding and 255 elsewhere.
};

Image onto_canvas(const Image& image, const CanvasLayout& layout, Interpolation filter);

/// Where onto_canvas() puts an image of these sides.
Frame frame_on_canvas(Sides own, const CanvasLayout& layout);

Image resize(const Image& image, size_t width, size_t height,
             Interpolation filter = Interpolation::kBilinear);

/// Averages blocks first, while that leaves twice the size: Pillow's `reducing_gap=2`.
Image reduce_and_resize(const Image& image, Sides sides, Interpolation filter);

/// Whose code a Fit follows in rounding sizes and placing the image. The last two letterbox.
enum class FitStyle : std::uint8_t { kTorchvision, kYolox, kUltralytics };

/// How an image of any size is brought to one size.
struct Fit {
  Resize how = Resize::kCrop;
  /// The image is fitted to the size divided by this, and then its centre is kept.
  double crop_share = 1;
  Colour letterbox{114, 114, 114};  ///< The grey that YOLO models are trained with.
  FitStyle style = FitStyle::kTorchvision;
};

Image fit(const Image& image, Sides sides, const Fit& rule,
          Interpolation filter = Interpolation::kBilinear);

/// Where fit() puts an image. YOLOX and Ultralytics map boxes back by the ratio from before the
/// sides were rounded, so that is the scale of their styles.
Frame fitted_frame(Sides own, Sides sides, const Fit& rule);

/// Grey to RGB, or RGB to ITU-R 601 luma.
Image with_channels(Image image, size_t channels);

/// The output pixels from `first` to `first + count`, of an axis that is scaled to `size`.
struct Window {
  size_t size;
  size_t first;
  size_t count;
};

/// A part of what cv2.resize gives with INTER_LINEAR.
Image opencv_resample(const Image& image, const Window& across, const Window& down);

/// Resizes as OWLv2 does with SciPy: a Gaussian blur against aliasing, then linear interpolation,
/// both mirrored at the edges. The image is first padded to `padded`, right and below, with the
/// level `fill`. Nothing is rounded to a level, so the result has twice the channels: a pixel's
/// levels, and then the 256ths to add to each.
Image gaussian_zoom(const Image& image, Sides padded, double fill, Sides sides);

}  // namespace onnxtune::data
