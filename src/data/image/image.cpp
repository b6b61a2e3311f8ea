#include "data/image/image.h"

#include <turbojpeg.h>
#include <webp/decode.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/error.h"

namespace onnxtune::data {
namespace {

/// In place. JPEG stores the inks inverted, so 255 means none.
void cmyk_to_rgb(Image& image) {
  std::vector<uint8_t>& pixels = image.pixels;
  for (size_t i = 0; i < image.width * image.height; ++i) {
    const unsigned black = pixels[i * 4 + 3];
    for (size_t c = 0; c < 3; ++c)
      pixels[i * 3 + c] = static_cast<uint8_t>((pixels[i * 4 + c] * black + 127) / 255);
  }
  image.channels = 3;
  pixels.resize(image.width * image.height * 3);
}

Image decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS),
                                                             &tj3Destroy);
  tjhandle handle = decoder.get();
  const auto check = [&](int status) {
    if (status == 0) return;
    // Cameras write many harmless oddities, but a warning of missing data means grey blocks.
    const std::string reason = tj3GetErrorStr(handle);
    if (tj3GetErrorCode(handle) == TJERR_FATAL || lower_case(reason).contains("premature end")) {
      throw input_error("is a damaged JPEG ({})", reason);
    }
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  tj3Set(handle, TJPARAM_SCANLIMIT, 500);
  check(tj3DecompressHeader(handle, data, bytes.size()));
  if (tj3Get(handle, TJPARAM_JPEGWIDTH) <= 0) throw input_error("is a JPEG with no picture");

  const int space = tj3Get(handle, TJPARAM_COLORSPACE);
  const bool cmyk = space == TJCS_CMYK || space == TJCS_YCCK;
  Image image = blank_image(tj3Get(handle, TJPARAM_JPEGWIDTH), tj3Get(handle, TJPARAM_JPEGHEIGHT),
                            cmyk ? 4 : 3);
  check(tj3Decompress8(handle, data, bytes.size(), image.pixels.data(), 0,
                       cmyk ? TJPF_CMYK : TJPF_RGB));
  if (cmyk) cmyk_to_rgb(image);
  return upright(std::move(image), exif_orientation(bytes));
}

unsigned webp_orientation(std::string_view bytes) {
  for (size_t at = 12; at + 8 <= bytes.size();) {
    uint32_t length = 0;
    std::memcpy(&length, &bytes[at + 4], 4);
    if (bytes.substr(at, 4) == "EXIF") {
      const std::string_view exif = bytes.substr(at + 8, length);
      return tiff_orientation(exif.substr(exif.size() > 6 && exif.starts_with("Exif") ? 6 : 0));
    }
    at += size_t{8} + length + length % 2;
  }
  return 1;
}

Image decode_webp(std::string_view bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data, bytes.size(), &width, &height) != 0) {
    Image image = blank_image(width, height, 3);
    if (WebPDecodeRGBInto(data, bytes.size(), image.pixels.data(), image.pixels.size(), 3 * width))
      return upright(std::move(image), webp_orientation(bytes));
  }
  throw input_error("is a damaged or animated WebP");
}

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

Image blank_image(size_t width, size_t height, size_t channels) {
  if (width == 0 || height == 0 || width > kMaxPixels / height) {
    throw input_error("is {}x{} pixels, and the limit is {} million", width, height,
                      kMaxPixels / 1'000'000);
  }
  return {width, height, channels, std::vector<uint8_t>(width * height * channels)};
}

std::string encode_jpeg(const Image& image, int quality) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> encoder(tj3Init(TJINIT_COMPRESS), &tj3Destroy);
  const bool grey = image.channels == 1;
  tj3Set(encoder.get(), TJPARAM_QUALITY, quality);
  tj3Set(encoder.get(), TJPARAM_OPTIMIZE, 1);
  tj3Set(encoder.get(), TJPARAM_SUBSAMP, grey ? TJSAMP_GRAY : TJSAMP_420);
  unsigned char* buffer = nullptr;
  size_t size = 0;
  const int status =
      tj3Compress8(encoder.get(), image.pixels.data(), static_cast<int>(image.width), 0,
                   static_cast<int>(image.height), grey ? TJPF_GRAY : TJPF_RGB, &buffer, &size);
  const std::unique_ptr<void, decltype(&tj3Free)> owner(buffer, &tj3Free);
  ensure(status == 0, "an image that JPEG can hold");
  return {reinterpret_cast<const char*>(buffer), size};
}

Image decode_image(std::string_view bytes) {
  if (bytes.starts_with("\xff\xd8")) return decode_jpeg(bytes);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("RIFF")) return decode_webp(bytes);
  if (bytes.starts_with("BM")) return decode_bmp(bytes);
  throw input_error("is not a JPEG, PNG, WebP or BMP image");
}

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

}  // namespace onnxtune::data
