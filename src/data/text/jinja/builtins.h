#pragma once

#include <span>
#include <string_view>

#include "base/json.h"

// Each throws InputError, which names what is not supported. The subject of a filter, a test or a
// method is its first argument.

namespace onnxtune::data::jinja {

using Arguments = std::span<const Json>;

Json call_function(std::string_view name, Arguments arguments);
Json call_method(std::string_view name, Arguments arguments);
Json apply_filter(std::string_view name, Arguments arguments);
bool passes_test(std::string_view name, Arguments arguments);

}  // namespace onnxtune::data::jinja
