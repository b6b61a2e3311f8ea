#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/results.h"

// What a target device runs of a model, in words.

namespace onnxtune::reporting {

constexpr std::string_view kUntestedTarget =
    "This target is written from documentation, and is untested on hardware.";

/// "akida2 takes 12 of 14 nodes (85.7%), in 1 segment."
std::string share_text(const results::Target& target, const results::Placement& placement);

/// Tables of the first segments, and of the first nodes that are left behind.
std::string placement_text(const results::Placement& placement);

/// The shares that fit, the target's scheme, and what the figures assume.
std::vector<std::string> compat_notes(const CompatResult& result);

}  // namespace onnxtune::reporting
