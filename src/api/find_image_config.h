#pragma once

#include "api/hub.h"
#include "exec/context.h"

namespace onnxtune {

/// The preprocessor_config.json beside `model` or above its onnx/ folder; else timm's config.json
/// there; else an empty path. With `remote`, the model's place on the hub, it is downloaded.
fs::path find_image_config(const fs::path& model, const std::optional<HubFile>& remote,
                           Context& context);

}  // namespace onnxtune
