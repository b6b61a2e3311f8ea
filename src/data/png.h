#pragma once

#include "data/image.h"

namespace onnxtune {

/// As decode_image. Gamma and colour profiles are not applied, since the loaders that models are
/// trained with do not apply them.
Image decode_png(std::string_view bytes);

}  // namespace onnxtune
