#pragma once

#include "api/convert/source.h"

namespace onnxtune::api {

/// The ONNX form of a source, in the cache: a file for a file, and otherwise a model folder. It is
/// converted and proved if it is not there yet. `given` is the source's name in messages. Throws
/// EngineError for a result that does not agree, and else as attempt_route() does.
fs::path cached_onnx(const Source& source, const fs::path& given, exec::Context& context);

/// "resnet18" for torchvision:resnet18, and for resnet18.pt2.
fs::path stem_of(const Source& source);

}  // namespace onnxtune::api
