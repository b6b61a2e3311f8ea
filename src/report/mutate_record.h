#pragma once

#include "base/json.h"
#include "diff/mutant_trial.h"
#include "diff/mutants.h"
#include "exec/context.h"

// The manifest of `mutate`, and what is drawn from it. docs/comparing.md describes every field.

namespace onnxtune {

constexpr const char* kManifestFile = "manifest.json";
constexpr std::string_view kManifestFormat = "onnxtune-mutants";
constexpr int kManifestVersion = 1;

/// What decides the mutants' bytes.
Json mutate_identity(const MutateOptions& options, const DiffModel& original);

Json mutant_json(const Mutant& mutant, const std::string& file, const MutantVerdict& verdict);

/// `samples` and `trial` are null without data.
Json manifest_json(const MutateOptions& options, const DiffModel& original,
                   const BridgedDataset* samples, const MutantTrial* trial, Json mutants,
                   const Context& context);

std::string manifest_csv(const Json& manifest);
std::string mutate_summary(const Json& manifest, const fs::path& folder);

}  // namespace onnxtune
