#pragma once

#include "data/image/resize.h"

namespace onnxtune {

/// Resizes as OWLv2 does with SciPy: a Gaussian blur against aliasing, then linear interpolation,
/// both mirrored at the edges. The image is first padded to `padded`, right and below, with the
/// level `fill`. Nothing is rounded to a level, so the result has twice the channels: a pixel's
/// levels, and then the 256ths to add to each.
Image gaussian_zoom(const Image& image, Sides padded, double fill, Sides sides);

}  // namespace onnxtune
