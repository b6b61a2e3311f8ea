#pragma once

#include <string>
#include <vector>

#include "onnxtune/results.h"

// What a target device runs of a model, in words.

namespace onnxtune::reporting {

/// For a target that has not run on its hardware.
std::string untested_text(const results::Target& target);

/// "QNN took 57 nodes in 1 segment, and left none to the CPU."
std::string assignment_text(const results::Assignment& assignment);

/// A line, or nothing.
std::string rewrites_text(const results::Placement& placement);

/// "1 segment on akida2, with 12 of 14 nodes (85.7%)."
std::string share_text(const results::Target& target, const results::Placement& placement);

/// Tables of the first problems, and of the first segments.
std::string placement_text(const results::Placement& placement);

/// The shares that fit, the target's scheme, and what the figures assume.
std::vector<std::string> compat_notes(const CompatResult& result);

}  // namespace onnxtune::reporting
