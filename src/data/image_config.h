#pragma once

#include <string>

#include "onnxtune/options.h"

namespace onnxtune {

/// What a Hugging Face preprocessor_config.json asks for.
struct ImageConfig {
  ImageOptions options;
  size_t width = 0;  ///< Both 0 if it names no one size.
  size_t height = 0;
  double crop_share = 1;  ///< Of the resized image, that the centre crop keeps.
};

/// Throws InputError, without the file's name.
ImageConfig parse_image_config(const std::string& contents);

}  // namespace onnxtune
