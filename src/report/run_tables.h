#pragma once

#include "report/data_table.h"
#include "report/run_view.h"

namespace onnxtune {

/// The picks that have a model, in order. None for SeQTO's runs.
std::vector<std::string> shipped_picks(const RunView& run);

DataTable points_table(const RunView& run);

// These take one of our runs.
DataTable picks_table(const RunView& run);
DataTable pick_layers_table(const RunView& run, const std::string& pick);
DataTable samples_table(const RunView& run, const std::string& pick);

/// A format's name, beside its colour.
Markup format_badge(const std::string& format);

}  // namespace onnxtune
