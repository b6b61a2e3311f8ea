#pragma once

#include <string>
#include <vector>

#include "report/chart.h"
#include "report/data_table.h"
#include "report/run_view.h"

// The charts and tables of a run.

namespace onnxtune::reporting {

/// "plan 3", "step 2" or "float".
std::string point_name(const RunView& run, size_t point);

/// Its size, latency and error.
std::string point_text(const RunView& run, size_t index);

/// The names of the top points.
std::string top_text(const RunView& run);

/// One chart for each pair of objectives with error in it; or size against latency.
std::vector<Chart> front_charts(const RunView& run);

/// None unless the run went step by step.
std::vector<Chart> step_charts(const RunView& run);

std::vector<Chart> layer_charts(const TuneResult& run, const std::string& pick);

DataTable points_table(const RunView& run);
DataTable picks_table(const TuneResult& run);
DataTable pick_layers_table(const TuneResult& run, const results::PickedModel& pick);
DataTable samples_table(const results::PickedModel& pick);

/// A layer's figures, as its table and its charts show them.
std::string layer_error_text(double error);
std::string layer_decibels(double db);

/// A format's name, beside its colour.
Markup format_badge(const std::string& format);

}  // namespace onnxtune::reporting
