#pragma once

#include <string>

#include "base/json.h"
#include "data/text/jinja/parser.h"

namespace onnxtune::data::jinja {

/// `variables` is a record. Time and memory are bounded, as a template may come from anyone. A
/// filter or the like that is not supported is refused only if it is reached. Throws InputError.
std::string render(const Node& root, Json variables);

}  // namespace onnxtune::data::jinja
