#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace onnxtune::data {

/// 8-bit pixels, row by row, channels together: grey or RGB.
struct Image {
  size_t width = 0;
  size_t height = 0;
  size_t channels = 0;
  std::vector<uint8_t> pixels;
};

/// Larger images are refused before any memory is taken.
constexpr size_t kMaxPixels = 200'000'000;

/// Throws InputError past the limit.
Image blank_image(size_t width, size_t height, size_t channels);

/// Decodes a JPEG, PNG, WebP or BMP, whatever the file is called, to upright RGB. Alpha is dropped.
/// Throws InputError; the message does not name the file.
Image decode_image(std::string_view bytes);

std::string encode_jpeg(const Image& image, int quality);

/// Gamma and colour profiles are not applied, since the loaders that models are trained with do not
/// apply them.
Image decode_png(std::string_view bytes);

/// Uncompressed Windows bitmaps, with a palette or with 16, 24 or 32 bits a pixel.
Image decode_bmp(std::string_view bytes);

/// A JPEG's EXIF orientation, from 1 to 8. 1, which means upright, if it is absent or damaged.
unsigned exif_orientation(std::string_view jpeg);

/// The same, from the EXIF data alone.
unsigned tiff_orientation(std::string_view tiff);

/// Turns and mirrors a stored picture into the one that a viewer shows.
Image upright(Image image, unsigned orientation);

}  // namespace onnxtune::data
