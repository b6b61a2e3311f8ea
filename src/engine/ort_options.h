#pragma once

#include <onnxruntime_cxx_api.h>

#include "engine/ort_engine.h"

namespace onnxtune::engine {

/// Throws Ort::Exception.
Ort::SessionOptions session_options(const OrtSettings& settings, int threads);

}  // namespace onnxtune::engine
