#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/error.h"
#include "onnxtune/metric.h"
#include "onnxtune/options.h"
#include "onnxtune/results.h"

// See docs/library.md. Every function may throw the errors of error.h.

#pragma GCC visibility push(default)
namespace onnxtune {

/// Searches for the smallest and the fastest model within a budget, and writes them, their plans,
/// run.json and report.html to `options.output`. It resumes a run that was cut short there.
TuneResult tune(const TuneOptions& options);

/// Whether `path` is for tune(): a file, an address or a model folder, and not a folder of models.
bool is_one_model(const std::filesystem::path& path);

/// Tunes each of `models`, which may be folders of models, in a sub-folder of `options.output`.
/// It carries on past one that fails. `options.model` must be empty.
TuneAllResult tune_all(const std::vector<std::filesystem::path>& models,
                       const TuneOptions& options);

/// Draws finished runs again, and summarises them if there are several. Runs no model.
ReportResult report(const ReportOptions& options);

/// Converts a model to one format, or by a plan, then loads and measures the result.
QuantizeResult quantize(const QuantizeOptions& options);

/// Runs a framework's converter, and gives the result its name if it agrees with the source.
ConvertResult convert(const ConvertOptions& options);

/// Describes a model's interface and layers.
InspectResult inspect(const InspectOptions& options);

/// Runs a model on an engine, times it, and verifies or saves its outputs.
RunResult run(const RunOptions& options);

/// Measures each model against the labels, by the metrics of its task.
EvalResult evaluate(const EvalOptions& options);

/// Runs each model on each engine, compares their results, and finds the layer where they part.
DiffResult diff(const DiffOptions& options);

/// Writes variants of a model that have one fault each; with data, also sees which are caught.
MutateResult mutate(const MutateOptions& options);

/// Says which nodes a target device can run, in which segments, and why not the rest.
CompatResult compat(const CompatOptions& options);

/// Acts as a worker until the input ends. See docs/files.md.
void serve(const ServeOptions& options);

/// The names of the targets that need no file.
std::vector<std::string> shipped_targets();

std::string_view version();
/// Of the ONNX Runtime and the ONNX library in use.
std::string onnxruntime_version();
std::string onnx_version();

}  // namespace onnxtune
#pragma GCC visibility pop
