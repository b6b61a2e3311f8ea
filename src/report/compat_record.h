#pragma once

#include "engine/engine.h"
#include "exec/context.h"
#include "graph/load.h"
#include "report/page_parts.h"
#include "target/partition.h"

// The JSON of `compat`, and what is drawn from it. docs/files.md describes every field.

namespace onnxtune {

constexpr const char* kCompatFile = "compat.json";
constexpr std::string_view kCompatFormat = "onnxtune-compat";
constexpr int kCompatVersion = 1;

Json compat_json(const ModelFile& file, const ShapedModel& model, const Target& target,
                 const Partition& placed, const Context& context);
/// What --probe did.
Json probe_json(const EngineTraits& engine, Format format, size_t trials);

/// The shares that fit, the target's scheme, and what the figures assume.
std::vector<std::string> compat_sentences(const Json& record);
std::string compat_summary(const Json& record, const fs::path& folder);
Files draw_compat(const Json& record);

}  // namespace onnxtune
