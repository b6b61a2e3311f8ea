#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::data {

/// Without its folders, or the extension of an image.
std::string image_stem(std::string_view path);

/// For each image, the place of the name that stands for it. That is the longest name that ends the
/// image's path, with or without the extension. If no image has one, as when the names are paths on
/// another machine, the stems alone are compared. Throws InputError if two names fit an image
/// equally well.
std::vector<std::optional<size_t>> match_images(std::span<const std::string> images,
                                                std::span<const std::string> names);

}  // namespace onnxtune::data
