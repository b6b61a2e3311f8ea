#pragma once

#include <optional>
#include <span>
#include <string>

#include "data/annotations/annotations.h"

// Where annotations lie on the disk.

namespace onnxtune::data {

/// A COCO file; or a folder, of whose files those count that are named as `images` are. Nothing if
/// it is neither, or has no such files. An empty `yolo_names` is looked for. Throws InputError.
std::optional<AnnotationSet> open_annotations(const fs::path& path,
                                              std::span<const std::string> images,
                                              const fs::path& yolo_names);

/// The COCO file or the folder where convention puts the boxes of an image and of the others in its
/// folder; empty if none is there.
fs::path annotations_beside(const fs::path& image);

}  // namespace onnxtune::data
