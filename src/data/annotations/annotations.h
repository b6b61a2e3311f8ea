#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/image/image.h"
#include "data/truth.h"

// Boxes and masks as their files hold them, before they are matched to images.

namespace onnxtune::data {

enum class AnnotationFormat : std::uint8_t { kCoco, kYolo, kVoc, kMasks };

/// In pixels from the image's top left corner; for YOLO, in shares of its sides.
struct LabelledBox {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
  Category category;
  bool crowd = false;
  std::string place;  ///< In its file, such as "line 3".
};

struct ImageAnnotation {
  fs::path file;               ///< The file that this is from, or the mask.
  std::optional<Sides> sides;  ///< Of the image, if the file gives them.
  std::vector<LabelledBox> boxes;
};

/// A COCO file, or a folder with a file for each image.
struct AnnotationSet {
  AnnotationFormat format = AnnotationFormat::kCoco;
  fs::path path;
  /// Of each image: as COCO gives it, or its label file's path in the folder, less the extension.
  std::vector<std::string> names;
  /// By the place of a name. Throws InputError, naming the file.
  std::function<ImageAnnotation(size_t)> read;
  std::vector<Category> categories;  ///< Those that it declares.
  fs::path names_file;               ///< Where YOLO's classes are named; may be empty.
};

// Each parser throws InputError, without the file's name.

/// Nothing if the text is no COCO file, as a JSON table of classes is not. Builds no tree: most of
/// a file is outlines, which are passed over.
std::optional<AnnotationSet> parse_coco(std::string_view contents);

/// Rows of a class and a box's centre and size, or of a class and a polygon's corners.
std::vector<LabelledBox> parse_yolo(std::string_view contents);

/// A `difficult` object becomes a crowd: finding it or missing it counts for nothing.
ImageAnnotation parse_voc(std::string_view contents);

/// uint16 [height, width].
Tensor parse_mask(std::string_view png);

/// A finite number, with or without a plus sign.
std::optional<double> parse_coordinate(std::string_view word);

/// The lines of a text, trimmed, whichever system's line ends it has.
std::vector<std::string_view> label_lines(std::string_view contents);

}  // namespace onnxtune::data
