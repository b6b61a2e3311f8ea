#pragma once

#include <string>

#include "onnxtune/results.h"

namespace onnxtune::reporting {

/// Which file to take and why, in one sentence. That is the smallest of the picks with the best
/// verdict; one that is smaller or faster is named after it.
std::string advice_text(const TuneResult& run);

}  // namespace onnxtune::reporting
