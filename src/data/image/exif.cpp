#include "data/image/exif.h"

#include <algorithm>

namespace onnxtune {
namespace {

constexpr size_t kApp1 = 0xe1;
constexpr size_t kStartOfScan = 0xda;
constexpr size_t kOrientationTag = 0x0112;

/// 0 past the end.
size_t read_number(std::string_view bytes, size_t at, size_t width, bool big_endian) {
  if (at > bytes.size() || width > bytes.size() - at) return 0;
  size_t value = 0;
  for (size_t i = 0; i < width; ++i) {
    value = value << 8U | static_cast<uint8_t>(bytes[at + (big_endian ? i : width - 1 - i)]);
  }
  return value;
}

}  // namespace

unsigned tiff_orientation(std::string_view tiff) {
  const bool big_endian = tiff.starts_with("MM");
  const size_t directory = read_number(tiff, 4, 4, big_endian);
  for (size_t i = 0; i < read_number(tiff, directory, 2, big_endian); ++i) {
    const size_t entry = directory + 2 + 12 * i;
    if (read_number(tiff, entry, 2, big_endian) != kOrientationTag) continue;
    const size_t value = read_number(tiff, entry + 8, 2, big_endian);
    return value >= 1 && value <= 8 ? static_cast<unsigned>(value) : 1;
  }
  return 1;
}

unsigned exif_orientation(std::string_view jpeg) {
  constexpr std::string_view kHeader("Exif\0\0", 6);
  for (size_t at = 2; at + 4 <= jpeg.size() && jpeg[at] == '\xff';) {
    const size_t marker = read_number(jpeg, at + 1, 1, true);
    const size_t length = read_number(jpeg, at + 2, 2, true);
    if (marker == kStartOfScan || length < 2) break;
    const std::string_view segment = jpeg.substr(at + 4, length - 2);
    if (marker == kApp1 && segment.starts_with(kHeader)) {
      return tiff_orientation(segment.substr(kHeader.size()));
    }
    at += 2 + length;
  }
  return 1;
}

Image upright(Image image, unsigned orientation) {
  if (orientation <= 1) return image;
  const bool swap_axes = orientation >= 5;
  const bool mirror_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirror_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  Image shown = image;
  if (swap_axes) std::swap(shown.width, shown.height);
  for (size_t y = 0; y < shown.height; ++y) {
    for (size_t x = 0; x < shown.width; ++x) {
      size_t from_x = swap_axes ? y : x;
      size_t from_y = swap_axes ? x : y;
      if (mirror_x) from_x = image.width - 1 - from_x;
      if (mirror_y) from_y = image.height - 1 - from_y;
      std::copy_n(&image.pixels[(from_y * image.width + from_x) * image.channels], image.channels,
                  &shown.pixels[(y * shown.width + x) * image.channels]);
    }
  }
  return shown;
}

}  // namespace onnxtune
