#include "data/annotations/image_truth.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"

namespace onnxtune::data {
namespace {

/// Real sets overshoot by a pixel, where corners count from 0 and not 1, and by what was rounded.
bool overshoots(double start, double length, size_t side) {
  const double slack = std::max(1.5, static_cast<double>(side) / 1000);
  return start < -slack || start + length > static_cast<double>(side) + slack;
}

void check_sides(Sides claimed, Sides sides, const std::string& image) {
  if (claimed == sides) return;
  throw input_error("is for {}x{} pixels, and {} has {}x{}{}", claimed.width, claimed.height, image,
                    sides.width, sides.height,
                    claimed == Sides{sides.height, sides.width}
                        ? "; an image is first turned as its EXIF tag says"
                        : "");
}

Tensor boxes_field(const ImageAnnotation& annotation, AnnotationFormat format, Sides sides,
                   const std::string& image, const CategoryTable& categories) {
  if (annotation.sides) check_sides(*annotation.sides, sides, image);
  const bool in_shares = format == AnnotationFormat::kYolo;
  const double across = in_shares ? static_cast<double>(sides.width) : 1;
  const double down = in_shares ? static_cast<double>(sides.height) : 1;
  std::vector<double> values;
  for (const LabelledBox& box : annotation.boxes) {
    const double left = box.left * across;
    const double top = box.top * down;
    const double width = box.width * across;
    const double height = box.height * down;
    if (width < 0 || height < 0)
      throw input_error("{}: the box has a negative size, {:g}x{:g}", box.place, width, height);
    if (overshoots(left, width, sides.width) || overshoots(top, height, sides.height)) {
      throw input_error(
          "{}: the box from ({:g}, {:g}) to ({:g}, {:g}) reaches outside {}, which is {}x{}",
          box.place, left, top, left + width, top + height, image, sides.width, sides.height);
    }
    values.insert(values.end(),
                  {left, top, width, height, static_cast<double>(categories.index_of(box.category)),
                   box.crowd ? 1.0 : 0.0});
  }
  return {Shape{std::ssize(annotation.boxes), 6}, std::move(values)};
}

/// The mask is decoded when it is needed, but what would be wrong with it is said now.
uint64_t add_mask(Example& example, Sides sides, const fs::path& file) {
  const Bytes png = read_file(file);
  about(file.string(), [&] {
    std::error_code error;
    if (fs::equivalent(file, example.name, error))
      throw input_error("is a sample, and cannot be its own mask");
    check_sides(png_sides(png.view), sides, example.name);
    if (is_rgb_png(png.view)) parse_mask(png.view);
  });
  example.read_mask = [file] {
    const Bytes bytes = read_file(file);
    return about(file.string(), [&] { return parse_mask(bytes.view); });
  };
  return hash_bytes(png.view);
}

}  // namespace

Tensor parse_mask(std::string_view png) {
  const Image numbers = decode_png_numbers(png);
  std::vector<uint16_t> classes(numbers.width * numbers.height);
  for (size_t i = 0; i < classes.size(); ++i)
    classes[i] = static_cast<uint16_t>(numbers.pixels[2 * i] * 256 + numbers.pixels[2 * i + 1]);
  return {Shape{static_cast<int64_t>(numbers.height), static_cast<int64_t>(numbers.width)},
          std::move(classes)};
}

void CategoryTable::add_declared(const AnnotationSet& set) {
  for (const Category& category : set.categories) {
    std::string& name = names_[key_of(category)];
    if (name.empty()) name = category.name;
    if (name == category.name || category.name.empty()) continue;
    throw input_error("{}: category {} is '{}', and '{}' in the labels of the other samples",
                      (set.names_file.empty() ? set.path : set.names_file).string(),
                      category.id.value_or(0), category.name, name);
  }
}

void CategoryTable::add_used(const AnnotationSet& set, const ImageAnnotation& image) {
  for (const LabelledBox& box : image.boxes) {
    names_.try_emplace(key_of(box.category), box.category.name);
    if (set.format != AnnotationFormat::kYolo) continue;
    const int64_t number = box.category.id.value_or(0);
    if (!set.categories.empty() && number >= std::ssize(set.categories)) {
      throw input_error("{}: {}: has class {}, and {} names only 0 to {}", image.file.string(),
                        box.place, number, set.names_file.string(), set.categories.size() - 1);
    }
    last_yolo_class_ = std::max(last_yolo_class_, number);
  }
}

std::vector<Category> CategoryTable::finish() {
  for (int64_t number = 0; number < last_yolo_class_; ++number) names_.try_emplace({number, ""});
  std::vector<Category> categories;
  for (const auto& [key, name] : names_) {
    indices_[key] = categories.size();
    categories.push_back({key.first, name});
    digest_ = hash_bytes(text("{} {}", key.first.value_or(-1), name), digest_);
  }
  return categories;
}

void add_annotation(Example& example, Sides sides, const ImageAnnotation& annotation,
                    AnnotationFormat format, const CategoryTable& categories) {
  uint64_t digest = categories.digest();
  if (format == AnnotationFormat::kMasks) {
    digest = add_mask(example, sides, annotation.file);
  } else {
    example.truth[kBoxesField] = about(annotation.file.string(), [&] {
      return boxes_field(annotation, format, sides, example.name, categories);
    });
  }
  example.truth[kLabelDigestField] = vector_tensor<uint64_t>({digest});
}

}  // namespace onnxtune::data
