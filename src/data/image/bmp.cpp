#include "data/image/image.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/error.h"

namespace onnxtune::data {
namespace {

uint32_t little_endian(std::string_view bytes, size_t at, size_t width) {
  if (at > bytes.size() || width > bytes.size() - at) throw input_error("is a damaged BMP");
  uint32_t value = 0;
  std::memcpy(&value, &bytes[at], width);
  return value;
}

/// The bits under `mask`, scaled to 0..255.
uint8_t masked(uint32_t pixel, uint32_t mask) {
  return mask == 0 ? 0 : static_cast<uint8_t>(uint64_t{pixel & mask} * 255 / mask);
}

}  // namespace

Sides bmp_sides(std::string_view bytes) {
  const int64_t height = std::bit_cast<int32_t>(little_endian(bytes, 22, 4));
  return {little_endian(bytes, 18, 4), static_cast<size_t>(std::abs(height))};
}

Image decode_bmp(std::string_view bytes) {
  const size_t start = little_endian(bytes, 10, 4);
  const size_t header = little_endian(bytes, 14, 4);
  const auto [width, height] = bmp_sides(bytes);
  const bool top_down = std::bit_cast<int32_t>(little_endian(bytes, 22, 4)) < 0;
  const size_t bits = little_endian(bytes, 28, 2);
  const size_t compression = little_endian(bytes, 30, 4);
  constexpr size_t kBitFields = 3;
  if (header < 40 || (compression != 0 && compression != kBitFields) ||
      !std::ranges::contains(std::array<size_t, 6>{1, 4, 8, 16, 24, 32}, bits)) {
    throw input_error("is a compressed or unusual BMP; save it as PNG");
  }
  const size_t stride = (width * bits + 31) / 32 * 4;
  if (start > bytes.size() || stride == 0 || height > (bytes.size() - start) / stride) {
    throw input_error("is a damaged BMP");
  }
  std::array<uint32_t, 3> masks{0xff0000, 0xff00, 0xff};
  if (bits == 16) masks = {0x7c00, 0x3e0, 0x1f};
  for (size_t c = 0; c < 3 && compression == kBitFields; ++c)
    masks[c] = little_endian(bytes, 54 + 4 * c, 4);

  Image image = blank_image(width, height, 3);
  for (size_t y = 0; y < height; ++y) {
    const size_t row = start + (top_down ? y : height - 1 - y) * stride;
    for (size_t x = 0; x < width; ++x) {
      uint32_t pixel = little_endian(bytes, row + x * bits / 8, (bits + 7) / 8);
      if (bits <= 8) {
        const size_t entry = (pixel >> (8 - bits - x * bits % 8)) & ((1U << bits) - 1);
        pixel = little_endian(bytes, 14 + header + 4 * entry, 3);
      }
      for (size_t c = 0; c < 3; ++c)
        image.pixels[(y * width + x) * 3 + c] = masked(pixel, masks[c]);
    }
  }
  return image;
}

}  // namespace onnxtune::data
