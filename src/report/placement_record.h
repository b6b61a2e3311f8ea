#pragma once

#include "target/partition.h"

// A target, and what of a model runs on it, as several commands give them.

namespace onnxtune {

constexpr std::string_view kUntestedNote =
    "This target is written from documentation, and is untested on hardware.";

Json target_json(const Target& target, const fs::path& split = {});

/// The shares that fit, the segments and the incompatibilities.
Json placement_json(const ShapedModel& model, const Target& target, const Partition& placed);

std::string share_sentence(const Json& target, const Json& placement);
/// The first of the segments, and of the nodes left behind.
std::string placement_tables(const Json& placement);

}  // namespace onnxtune
