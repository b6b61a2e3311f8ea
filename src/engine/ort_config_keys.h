#pragma once

#include <string_view>

namespace onnxtune {

/// Whether the linked ONNX Runtime has a session configuration entry of that name.
bool is_ort_config_key(std::string_view key);

}  // namespace onnxtune
