#include "data/image/image_processor.h"
#include "data/readers.h"

// The reader of image files.

namespace onnxtune::data {
namespace {

/// Formats that we cannot decode are listed too, so that they are named and not passed over.
constexpr std::array<std::string_view, 11> kImageExtensions{
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic"};

Listing list_images(const std::shared_ptr<const SampleFiles>& files, const SourceRequest& request) {
  const auto processor = about(request.path.string(), [&] {
    return std::make_shared<const ImageProcessor>(request.inputs, request.images, request.warnings);
  });
  const auto open = [files, processor](size_t row) {
    const fs::path path = files->locate(row);
    const auto read = [path, processor] {
      const Bytes bytes = read_file(path);
      return Tensors{
          processor->to_pixels(about(path.string(), [&] { return decode_image(bytes.view); }))};
    };
    return Entry{path, read, path};
  };
  return {.batch = processor->batch(),
          .own_labels = [files] { return files->labels; },
          .open_row = open,
          .processor = processor};
}

}  // namespace

const SampleReader kImageReader{.extensions = kImageExtensions, .list_files = list_images};

}  // namespace onnxtune::data
