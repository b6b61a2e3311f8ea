#pragma once

#include "data/image/recipe.h"
#include "data/image/settings.h"

// How the image processors of transformers 4.57 resize, crop and pad. Their rounding is followed
// exactly: a picture that is one pixel off agrees to about 20 dB.

namespace onnxtune::data {

/// Resizes, and crops the centre. The two differ in what a `size` of one number means.
Framing square_framing(const ImageSettings& settings);
Framing shortest_edge_framing(const ImageSettings& settings);

/// These crop from a size with a margin.
Framing convnext_framing(const ImageSettings& settings);
Framing levit_framing(const ImageSettings& settings);
Framing poolformer_framing(const ImageSettings& settings);

/// These keep proportions, within limits on the edges.
Framing detr_framing(const ImageSettings& settings);
Framing yolos_framing(const ImageSettings& settings);
Framing sam_framing(const ImageSettings& settings);

/// These round the sides to a multiple.
Framing dpt_framing(const ImageSettings& settings);
Framing glpn_framing(const ImageSettings& settings);
Framing swin2sr_framing(const ImageSettings& settings);

/// These pad to one size.
Framing donut_framing(const ImageSettings& settings);
Framing owlv2_framing(const ImageSettings& settings);

}  // namespace onnxtune::data
