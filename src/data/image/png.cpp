#include "data/image/image.h"

#include <png.h>

#include <csetjmp>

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

  Image read() {
    guarded([&] { png_read_info(png_, info_); });
    Image image =
        blank_image(png_get_image_width(png_, info_), png_get_image_height(png_, info_), 3);
    guarded([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_gray_to_rgb(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      ensure(png_get_rowbytes(png_, info_) == image.width * 3, "rows of 8-bit RGB");
      for (size_t row = 0; row < passes * image.height; ++row)
        png_read_row(png_, &image.pixels[row % image.height * image.width * 3], nullptr);
    });
    return image;
  }

 private:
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

}  // namespace onnxtune::data
