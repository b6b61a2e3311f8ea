#include "data/image/image.h"

#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <span>

#include "base/error.h"

namespace onnxtune::data {
namespace {

/// libpng's simplified reader would need no longjmp, but it garbles interlaced 16-bit files.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : rest_(bytes) {
    ensure(info_ != nullptr, "libpng to start");
    png_set_read_fn(png_, this, read_bytes);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// As stored.
  Sides read_header() {
    guarded([&] { png_read_info(png_, info_); });
    return {png_get_image_width(png_, info_), png_get_image_height(png_, info_)};
  }

  /// After read_header().
  bool is_rgb() const {
    const int type = png_get_color_type(png_, info_);
    return type == PNG_COLOR_TYPE_RGB || type == PNG_COLOR_TYPE_RGB_ALPHA;
  }

  Image read() {
    const Sides sides = read_header();
    guarded([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_gray_to_rgb(png_);
    });
    return read_rows(sides, 3);
  }

  Image read_numbers() {
    const Sides sides = read_header();
    const size_t bytes = png_get_bit_depth(png_, info_) == 16 ? 2 : 1;
    guarded([&] {
      png_set_packing(png_);
      png_set_strip_alpha(png_);
    });
    const Image stored = read_rows(sides, is_rgb() ? 3 * bytes : bytes);
    Image numbers = blank_image(sides.width, sides.height, 2);
    for (size_t i = 0; i < sides.width * sides.height; ++i) {
      const auto pixel = std::span(stored.pixels).subspan(i * stored.channels, stored.channels);
      if (!std::ranges::equal(pixel.subspan(bytes), pixel.first(pixel.size() - bytes))) {
        throw input_error(
            "holds colours, and a mask holds class numbers; save it as grey, or with a palette");
      }
      std::ranges::copy(pixel.first(bytes), &numbers.pixels[2 * i + 2 - bytes]);
    }
    return numbers;
  }

 private:
  Image read_rows(Sides sides, size_t pixel_bytes) {
    Image image = blank_image(sides.width, sides.height, pixel_bytes);
    const size_t row_bytes = sides.width * pixel_bytes;
    guarded([&] {
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      ensure(png_get_rowbytes(png_, info_) == row_bytes, "rows of the pixels asked for");
      for (size_t row = 0; row < passes * image.height; ++row)
        png_read_row(png_, &image.pixels[row % image.height * row_bytes], nullptr);
    });
    return image;
  }

  /// An error jumps out of `work`, which must therefore own nothing.
  template <typename Work>
  void guarded(const Work& work) {
    // NOLINTNEXTLINE(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
    if (setjmp(png_jmpbuf(png_)) != 0) throw input_error("is a damaged PNG ({})", problem_);
    work();
  }

  static void fail(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->problem_ = message;
    png_longjmp(png, 1);
  }

  static void read_bytes(png_structp png, png_bytep out, size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (rest.size() < count) png_error(png, "it ends early");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), count));
  }

  std::string_view rest_;
  std::string problem_;
  png_structp png_ =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, const char*) {});
  png_infop info_ = png_create_info_struct(png_);
};

unsigned png_orientation(std::string_view bytes) {
  for (size_t at = 8; at + 12 <= bytes.size();) {
    const size_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(&bytes[at]));
    if (bytes.substr(at + 4, 4) == "eXIf") return tiff_orientation(bytes.substr(at + 8, length));
    at += length + 12;
  }
  return 1;
}

}  // namespace

Image decode_png(std::string_view bytes) {
  return upright(PngReader(bytes).read(), png_orientation(bytes));
}

Sides png_sides(std::string_view bytes) {
  return upright(PngReader(bytes).read_header(), png_orientation(bytes));
}

Image decode_png_numbers(std::string_view bytes) {
  return upright(PngReader(bytes).read_numbers(), png_orientation(bytes));
}

bool is_rgb_png(std::string_view bytes) {
  PngReader reader(bytes);
  reader.read_header();
  return reader.is_rgb();
}

}  // namespace onnxtune::data
