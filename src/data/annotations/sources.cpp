#include "data/annotations/sources.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/error.h"
#include "data/annotations/image_names.h"
#include "data/annotations/yolo_config.h"
#include "data/sample_files.h"

namespace onnxtune::data {
namespace {

std::optional<AnnotationFormat> format_of_file(std::string_view name) {
  const std::string extension = lower_case(name.substr(std::min(name.rfind('.'), name.size())));
  if (extension == ".txt") return AnnotationFormat::kYolo;
  if (extension == ".xml") return AnnotationFormat::kVoc;
  if (extension == ".png") return AnnotationFormat::kMasks;
  return std::nullopt;
}

/// Boxes come before masks, since PNG files among them are the images or previews.
std::optional<AnnotationFormat> format_of_folder(std::span<const std::string> files,
                                                 std::span<const std::string> images) {
  std::unordered_set<std::string> stems;
  for (const std::string& image : images) stems.insert(image_stem(image));
  const auto count = [&](AnnotationFormat format) {
    return std::ranges::count_if(files, [&](const std::string& file) {
      return format_of_file(file) == format &&
             stems.contains(image_stem(file.substr(0, file.rfind('.'))));
    });
  };
  const auto yolo = count(AnnotationFormat::kYolo);
  const auto voc = count(AnnotationFormat::kVoc);
  if (yolo + voc > 0) return yolo > voc ? AnnotationFormat::kYolo : AnnotationFormat::kVoc;
  if (count(AnnotationFormat::kMasks) > 0) return AnnotationFormat::kMasks;
  return std::nullopt;
}

ImageAnnotation read_annotation_file(const fs::path& file, AnnotationFormat format) {
  if (format == AnnotationFormat::kMasks) return {file};
  const std::string contents = read_text(file);
  ImageAnnotation image = about(file.string(), [&] {
    return format == AnnotationFormat::kVoc ? parse_voc(contents)
                                            : ImageAnnotation{.boxes = parse_yolo(contents)};
  });
  image.file = file;
  return image;
}

std::optional<AnnotationSet> open_annotation_folder(const fs::path& folder,
                                                    std::span<const std::string> images,
                                                    const fs::path& yolo_names) {
  std::vector<std::string> files =
      find_files(folder, [](std::string_view name) { return format_of_file(name).has_value(); });
  const std::optional<AnnotationFormat> format = format_of_folder(files, images);
  if (!format) return std::nullopt;
  std::erase_if(files, [&](const std::string& file) { return format_of_file(file) != format; });

  AnnotationSet set{*format, folder};
  const size_t start = (folder / "").string().size();
  for (const std::string& file : files)
    set.names.push_back(file.substr(start, file.rfind('.') - start));
  set.read = [files = std::move(files), format = *format](size_t image) {
    return read_annotation_file(files.at(image), format);
  };
  if (format != AnnotationFormat::kYolo) return set;
  set.names_file = yolo_names.empty() ? find_yolo_names(folder) : yolo_names;
  if (set.names_file.empty()) return set;
  for (std::string& name : read_yolo_names(set.names_file))
    set.categories.push_back({std::ssize(set.categories), std::move(name)});
  return set;
}

/// `folder`, with its last part called `from` changed; empty if it has none.
fs::path with_part_renamed(const fs::path& folder, std::string_view from, std::string_view to) {
  std::string name = folder / "";
  const size_t at = name.rfind(text("/{}/", from));
  if (at == std::string::npos) return {};
  return fs::path(name.replace(at + 1, from.size(), to)).parent_path();
}

}  // namespace

std::optional<AnnotationSet> open_annotations(const fs::path& path,
                                              std::span<const std::string> images,
                                              const fs::path& yolo_names) {
  if (is_folder(path)) return open_annotation_folder(path, images, yolo_names);
  if (lower_case(path.extension().string()) != ".json") return std::nullopt;
  const std::string contents = read_text(path);
  std::optional<AnnotationSet> set = about(path.string(), [&] { return parse_coco(contents); });
  if (!set) return set;
  set->path = path;
  set->read = [path, read = std::move(set->read)](size_t place) {
    ImageAnnotation image = read(place);
    image.file = path;
    return image;
  };
  return set;
}

fs::path annotations_beside(const fs::path& image) {
  fs::path folder = fs::absolute(image).lexically_normal().parent_path();
  // COCO comes first: where a set has both, only it marks the crowds.
  const std::string instances = text("annotations/instances_{}.json", folder.filename().string());
  for (const fs::path& file : {folder / "_annotations.coco.json", folder.parent_path() / instances,
                               folder.parent_path().parent_path() / instances}) {
    if (is_file(file)) return file;
  }
  constexpr std::array<std::array<std::string_view, 2>, 3> kTwins{
      {{"images", "labels"}, {"JPEGImages", "Annotations"}, {"images", "annotations"}}};
  for (const auto& [images, labels] : kTwins) {
    if (fs::path twin = with_part_renamed(folder, images, labels); is_folder(twin)) return twin;
  }
  // labelImg saves among the images. Without its list of classes, a .txt may be a caption.
  if (is_file(fs::path(image).replace_extension(".xml")) || is_file(folder / "classes.txt"))
    return folder;
  return {};
}

}  // namespace onnxtune::data
