#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/json.h"
#include "report/text_table.h"

namespace onnxtune {

/// A title, and a pick or an output from a command's JSON.
using Column = std::pair<std::string, Json>;

/// The picks of a run.json that have a model.
std::vector<Column> pick_columns(const Json& run);

/// The float model against one or more others, below a row of titles. It shows the figures that
/// `budget` limits, and those that suit the model.
std::vector<TextRow> comparison_rows(const Json& record, const std::vector<Column>& columns,
                                     const Json& budget);

std::string duration_text(double milliseconds);

}  // namespace onnxtune
