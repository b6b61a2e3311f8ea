#pragma once

#include <string_view>

#include "data/image/image.h"

// The decoders behind decode_image() that have files of their own.

namespace onnxtune {

/// Gamma and colour profiles are not applied, since the loaders that models are trained with do not
/// apply them.
Image decode_png(std::string_view bytes);

/// Uncompressed Windows bitmaps, with a palette or with 16, 24 or 32 bits a pixel.
Image decode_bmp(std::string_view bytes);

}  // namespace onnxtune
