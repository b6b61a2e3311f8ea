#pragma once

#include <string>

#include "report/data_table.h"
#include "report/run_view.h"

namespace onnxtune {

DataTable points_table(const RunView& run);
DataTable picks_table(const TuneResult& run);
DataTable pick_layers_table(const TuneResult& run, const results::PickedModel& pick);
DataTable samples_table(const results::PickedModel& pick);

/// A format's name, beside its colour.
Markup format_badge(const std::string& format);

}  // namespace onnxtune
