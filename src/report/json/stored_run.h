#pragma once

#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "report/run_view.h"

// The files that `report` draws: our run.json, and the results of SeQTO.

namespace onnxtune::reporting {

/// Whether the JSON claims to be one of the two.
bool is_run(const Json& json);

/// `objectives` may be empty, for all. Throws InputError for a damaged run.
RunView view_run(const Json& json, const fs::path& source, std::vector<Objective> objectives);

}  // namespace onnxtune::reporting
