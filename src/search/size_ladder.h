#pragma once

#include "search/knapsack.h"
#include "search/sensitivity.h"

namespace onnxtune {

/// The formats that a layer can take, with what each costs. int8 is listed only where no
/// weight-only format is as small, since it adds error and saves no bytes.
std::vector<Choice> storage_choices(const Workbench& bench, const Sensitivity& sensitivity,
                                    size_t layer);

/// The plans with the least bytes for their error, among those of at most `max_bytes`.
/// Nothing here depends on a clock.
Ladder size_ladder(const Workbench& bench, const Sensitivity& sensitivity, size_t max_bytes);

}  // namespace onnxtune
