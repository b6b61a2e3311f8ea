#pragma once

#include "base/json.h"
#include "base/value_info.h"

namespace onnxtune::inline base {

/// A list of `name`, `type` and `shape`. What is not known is null.
Json values_json(const std::vector<ValueInfo>& values);

/// The reverse. Throws Json::exception.
std::vector<ValueInfo> values_from(const Json& list);

}  // namespace onnxtune::inline base
