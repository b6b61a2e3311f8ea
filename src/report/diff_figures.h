#pragma once

#include <string>
#include <vector>

#include "onnxtune/results.h"
#include "report/chart.h"
#include "report/data_table.h"

// The tables and charts of a diff.

namespace onnxtune::reporting {

DataTable comparisons_table(const DiffResult& diff);
DataTable cells_table(const DiffResult& diff);

DataTable compared_layers_table(const results::Comparison& pair);
DataTable layer_samples_table(const results::Comparison& pair);
DataTable disagreements_table(const results::Comparison& pair);
/// The names of their files begin with `prefix`.
std::vector<Chart> compared_layer_charts(const results::Comparison& pair,
                                         const std::string& prefix);

}  // namespace onnxtune::reporting
