#pragma once

#include <string>
#include <string_view>

namespace onnxtune::pipeline {

/// "<|de|>" for any of "German", "de" and "<|de|>".
std::string language_token(std::string_view language);

}  // namespace onnxtune::pipeline
