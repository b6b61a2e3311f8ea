#pragma once

#include "report/chart.h"
#include "report/data_table.h"

// The tables and charts of a diff, from its JSON alone.

namespace onnxtune {

DataTable comparisons_table(const Json& record);
DataTable cells_table(const Json& record);

/// These take one comparison.
DataTable compared_layers_table(const Json& comparison);
DataTable layer_samples_table(const Json& comparison);
DataTable disagreements_table(const Json& comparison);
/// The names of their files begin with `prefix`.
std::vector<Chart> compared_layer_charts(const Json& comparison, const std::string& prefix);

}  // namespace onnxtune
