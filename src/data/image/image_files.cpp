#include "data/annotations/yolo_config.h"
#include "data/image/image_processor.h"
#include "data/readers.h"

// The reader of image files.

namespace onnxtune::data {
namespace {

/// Formats that we cannot decode are listed too, so that they are named and not passed over.
constexpr std::array<std::string_view, 11> kImageExtensions{
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".heic"};

std::optional<Frame> frame_of_file(const fs::path& path, const ImageProcessor& processor) {
  try {
    const std::optional<Sides> sides = sides_of_image_file(path);
    return sides ? processor.frame(*sides) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // Reading the sample fails too, and says why.
  }
}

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
  const auto describe = [files, processor](size_t row, Example& example) {
    if (processor->batch() > 1) return;
    if (const std::optional<Frame> frame = frame_of_file(files->locate(row), *processor))
      example.truth[kFrameField] = frame_field(*frame);
  };
  return {.batch = processor->batch(),
          .own_labels = [files] { return files->labels; },
          .image_file = [files](size_t row) { return files->locate(row); },
          .open_row = open,
          .describe = describe,
          .processor = processor};
}

std::optional<Listing> list_yolo_dataset(const SourceRequest& request) {
  if (!is_yolo_config(request.path)) return std::nullopt;
  auto files = std::make_shared<SampleFiles>();
  for (const fs::path& part : yolo_validation_set(request.path)) {
    const SampleFiles some =
        is_folder(part) ? list_folder(part) : read_list(part, request.warnings);
    for (size_t i = 0; i < some.names.size(); ++i) files->names.push_back(some.locate(i));
  }
  Listing listing = list_images(files, request);
  listing.rows = files->names.size();
  listing.row_name = [files](size_t row) { return files->name(row); };
  listing.has_file_names = true;
  listing.has_order = false;
  listing.yolo_config = request.path;
  listing.files.push_back(request.path);
  return listing;
}

}  // namespace

const SampleReader kImageReader{
    .list_path = list_yolo_dataset, .extensions = kImageExtensions, .list_files = list_images};

}  // namespace onnxtune::data
