#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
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

struct Sides {
  size_t width = 0;
  size_t height = 0;

  bool operator==(const Sides&) const = default;
};

inline Sides sides_of(const Image& image) { return {image.width, image.height}; }

/// Larger images are refused before any memory is taken.
constexpr size_t kMaxPixels = 200'000'000;

/// Throws InputError past the limit.
Image blank_image(size_t width, size_t height, size_t channels);

/// Decodes a JPEG, PNG, WebP or BMP, whatever the file is called, to upright RGB. Alpha is dropped.
/// Throws InputError; the message does not name the file.
Image decode_image(std::string_view bytes);

/// The sides of what decode_image() gives, from the headers alone. Throws as that does.
Sides image_sides(std::string_view bytes);

/// Nothing for a file that cannot be decoded.
std::optional<Sides> sides_of_image_file(const std::filesystem::path& path);

std::string encode_jpeg(const Image& image, int quality);

/// Gamma and colour profiles are not applied, since the loaders that models are trained with do not
/// apply them.
Image decode_png(std::string_view bytes);
Sides png_sides(std::string_view bytes);

/// The numbers that an upright PNG stores: grey levels, unscaled, or palette indexes. Each pixel
/// has two channels, the high and the low byte. Throws InputError if a pixel is a colour.
Image decode_png_numbers(std::string_view bytes);
/// Whether it has red, green and blue channels, as opposed to a palette or grey.
bool is_rgb_png(std::string_view bytes);

/// Uncompressed Windows bitmaps, with a palette or with 16, 24 or 32 bits a pixel.
Image decode_bmp(std::string_view bytes);
Sides bmp_sides(std::string_view bytes);

/// A JPEG's EXIF orientation, from 1 to 8. 1, which means upright, if it is absent or damaged.
unsigned exif_orientation(std::string_view jpeg);

/// The same, from the EXIF data alone.
unsigned tiff_orientation(std::string_view tiff);

/// Turns and mirrors a stored picture into the one that a viewer shows.
Image upright(Image image, unsigned orientation);
Sides upright(Sides sides, unsigned orientation);

}  // namespace onnxtune::data
