#pragma once

#include "api/source_model.h"
#include "formats/plan_file.h"

// Checks what `quantize` is asked for, and fills in what was left out.

namespace onnxtune {

/// What can be checked before any file is read.
void check_quantize_options(const QuantizeOptions& options);

bool has_data(const DataOptions& data);

std::optional<PlanFile> read_plan(const QuantizeOptions& options, const ModelFile& model);

/// A plan is for the target that it names, unless the user gives another.
Target target_for(const QuantizeOptions& options, const std::optional<PlanFile>& plan);

void choose_format(QuantizeOptions& options, const Target& target);

/// Throws InputError if the request needs samples and has none.
void check_sample_needs(const QuantizeOptions& options, const std::optional<PlanFile>& plan);

fs::path quantized_path(const QuantizeOptions& options, const SourceModel& source);

}  // namespace onnxtune
