#include "data/image/image.h"

#include <turbojpeg.h>
#include <webp/decode.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/files.h"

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

class JpegReader {
 public:
  /// Reads the headers.
  explicit JpegReader(std::string_view bytes) : bytes_(bytes) {
    tj3Set(handle_.get(), TJPARAM_SCANLIMIT, 500);
    check(tj3DecompressHeader(handle_.get(), data(), bytes_.size()));
    if (get(TJPARAM_JPEGWIDTH) <= 0) throw input_error("is a JPEG with no picture");
  }

  /// As stored.
  Sides sides() const {
    return {static_cast<size_t>(get(TJPARAM_JPEGWIDTH)),
            static_cast<size_t>(get(TJPARAM_JPEGHEIGHT))};
  }

  Image read() const {
    const int space = get(TJPARAM_COLORSPACE);
    const bool cmyk = space == TJCS_CMYK || space == TJCS_YCCK;
    Image image = blank_image(sides().width, sides().height, cmyk ? 4 : 3);
    check(tj3Decompress8(handle_.get(), data(), bytes_.size(), image.pixels.data(), 0,
                         cmyk ? TJPF_CMYK : TJPF_RGB));
    if (cmyk) cmyk_to_rgb(image);
    return image;
  }

 private:
  const unsigned char* data() const {
    return reinterpret_cast<const unsigned char*>(bytes_.data());
  }
  int get(int parameter) const { return tj3Get(handle_.get(), parameter); }

  void check(int status) const {
    if (status == 0) return;
    // Cameras write many harmless oddities, but a warning of missing data means grey blocks.
    const std::string reason = tj3GetErrorStr(handle_.get());
    if (tj3GetErrorCode(handle_.get()) == TJERR_FATAL ||
        lower_case(reason).contains("premature end"))
      throw input_error("is a damaged JPEG ({})", reason);
  }

  std::string_view bytes_;
  std::unique_ptr<void, decltype(&tj3Destroy)> handle_{tj3Init(TJINIT_DECOMPRESS), &tj3Destroy};
};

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

InputError damaged_webp() { return input_error("is a damaged or animated WebP"); }

/// As stored.
Sides webp_sides(std::string_view bytes) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), &width, &height) ==
      0)
    throw damaged_webp();
  return {static_cast<size_t>(width), static_cast<size_t>(height)};
}

Image decode_webp(std::string_view bytes) {
  const auto [width, height] = webp_sides(bytes);
  Image image = blank_image(width, height, 3);
  if (!WebPDecodeRGBInto(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                         image.pixels.data(), image.pixels.size(), static_cast<int>(3 * width)))
    throw damaged_webp();
  return upright(std::move(image), webp_orientation(bytes));
}

InputError unknown_image_format() { return input_error("is not a JPEG, PNG, WebP or BMP image"); }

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
  if (bytes.starts_with("\xff\xd8"))
    return upright(JpegReader(bytes).read(), exif_orientation(bytes));
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("RIFF")) return decode_webp(bytes);
  if (bytes.starts_with("BM")) return decode_bmp(bytes);
  throw unknown_image_format();
}

Sides image_sides(std::string_view bytes) {
  if (bytes.starts_with("\xff\xd8"))
    return upright(JpegReader(bytes).sides(), exif_orientation(bytes));
  if (bytes.starts_with("\x89PNG")) return png_sides(bytes);
  if (bytes.starts_with("RIFF")) return upright(webp_sides(bytes), webp_orientation(bytes));
  if (bytes.starts_with("BM")) return bmp_sides(bytes);
  throw unknown_image_format();
}

std::optional<Sides> sides_of_image_file(const fs::path& path) {
  try {
    const Sides sides = image_sides(read_file(path).view);
    if (sides.width == 0 || sides.height == 0 || sides.width > kMaxPixels / sides.height)
      return std::nullopt;
    return sides;
  } catch (const InputError&) {
    return std::nullopt;
  }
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

Sides upright(Sides sides, unsigned orientation) {
  return orientation >= 5 ? Sides{sides.height, sides.width} : sides;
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
