#pragma once

#include <string>

#include "onnxtune/results.h"

namespace onnxtune {

/// A row for each mutant on each engine.
std::string manifest_csv(const MutateResult& result);

}  // namespace onnxtune
