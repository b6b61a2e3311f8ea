#pragma once

#include "data/image.h"

namespace onnxtune {

/// Uncompressed Windows bitmaps, with a palette or with 16, 24 or 32 bits a pixel.
Image decode_bmp(std::string_view bytes);

}  // namespace onnxtune
