#pragma once

#include "api/source_model.h"
#include "formats/plan_file.h"

// Checks what `quantize` is asked for, and fills in what was left out.

namespace onnxtune::api {

/// What can be checked before any file is read.
void check_quantize_options(const QuantizeOptions& options);

bool has_data(const DataOptions& data);

std::optional<formats::PlanFile> read_plan(const QuantizeOptions& options,
                                           const graph::ModelFile& model);

/// A plan is for the target that it names, unless the user gives another.
target::Target target_for(const QuantizeOptions& options,
                          const std::optional<formats::PlanFile>& plan);

void choose_format(QuantizeOptions& options, const target::Target& target);

/// Throws InputError if the request needs samples and has none.
void check_sample_needs(const QuantizeOptions& options,
                        const std::optional<formats::PlanFile>& plan);

/// Throws InputError if the model already has the format that is asked for, or no input or
/// output whose type could change.
void check_gain(const QuantizeOptions& options, const SourceModel& source);

}  // namespace onnxtune::api
