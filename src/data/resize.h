#pragma once

#include "data/image.h"
#include "onnxtune/options.h"

namespace onnxtune {

/// Bilinear, with the filter widened when shrinking so that nothing aliases, as Pillow does.
Image resize(const Image& image, size_t width, size_t height);

/// Brings an image to a size: by scaling to cover and cropping the centre, by stretching, or by
/// scaling to fit and padding with grey. A crop keeps `crop_share` of the side that just covers.
Image fit(const Image& image, size_t width, size_t height, Resize how, double crop_share = 1);

/// Grey to RGB, or RGB to ITU-R 601 luma.
Image with_channels(Image image, size_t channels);

}  // namespace onnxtune
