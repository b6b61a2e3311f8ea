#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/json.h"

namespace onnxtune {

/// A title, and a pick or an output from a command's JSON.
using Column = std::pair<std::string, Json>;

/// The float model against one or more others, as a table. It shows the figures that `budget`
/// limits, and those that suit the model.
std::string comparison_table(const Json& record, const std::vector<Column>& columns,
                             const Json& budget);

}  // namespace onnxtune
