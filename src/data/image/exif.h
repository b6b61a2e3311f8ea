#pragma once

#include <string_view>

#include "data/image/image.h"

namespace onnxtune {

/// A JPEG's EXIF orientation, from 1 to 8. 1, which means upright, if it is absent or damaged.
unsigned exif_orientation(std::string_view jpeg);

/// The same, from the EXIF data alone.
unsigned tiff_orientation(std::string_view tiff);

/// Turns and mirrors a stored picture into the one that a viewer shows.
Image upright(Image image, unsigned orientation);

}  // namespace onnxtune
