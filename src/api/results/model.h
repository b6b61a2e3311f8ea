#pragma once

#include "api/results/parts.h"
#include "eval/verification.h"
#include "formats/analyse.h"

// Builds the results of `inspect`, `compat` and `run`.

namespace onnxtune::api {

InspectResult inspect_result(const graph::ModelFile& file, const formats::Analysis& analysis);

CompatResult compat_result(const graph::ModelFile& file, const target::ShapedModel& model,
                           const target::Target& target, const target::Partition& placed);

/// The inputs or the outputs of one run.
std::vector<results::Value> tensors_result(const Tensors& tensors,
                                           std::span<const ValueInfo> declared, bool with_elements);
results::Timing timing_result(const std::vector<double>& seconds, size_t warmup);

/// Sets the verification, and the failure if there is one. `graph` is empty unless the outputs are
/// those of its nodes.
void add_verification(RunResult& result, const VerifyOptions& options,
                      std::span<const eval::OutputCheck> checks, const graph::Graph& graph);

}  // namespace onnxtune::api
