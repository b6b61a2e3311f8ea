#include "data/image/image.h"

#include <turbojpeg.h>
#include <webp/decode.h>

#include <cstring>
#include <memory>

#include "base/error.h"
#include "data/image/exif.h"

namespace onnxtune {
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

}  // namespace onnxtune
