#pragma once

#include "report/records.h"

namespace onnxtune {

/// Adds to run.json what the report shows of each pick: its layers, and its most changed samples
/// with their thumbnails.
void add_pick_details(Json& record, const RunRecord& run);

}  // namespace onnxtune
