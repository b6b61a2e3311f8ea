#pragma once

#include <string>

#include "base/files.h"
#include "data/image/recipe.h"

// The files in which a model says how it takes images: the preprocessor_config.json of
// transformers, and the config.json of timm.

namespace onnxtune::data {

enum class ConfigKind : std::uint8_t {
  kNamedProcessor,  ///< It names its class; or it is no JSON object, which reading it will say.
  kAudioProcessor,
  kTimm,
  kOther,  ///< A processor that names no class, or the config.json of transformers.
};

ConfigKind config_kind(const fs::path& path);

/// `model_config` is only read for a processor that names no class, and need not exist. Throws
/// InputError, without the file's name.
ImageRecipe parse_image_config(const std::string& contents, const fs::path& model_config = {});

/// Throws InputError, which says what to do instead.
ImageRecipe read_image_config(const fs::path& path);

}  // namespace onnxtune::data
