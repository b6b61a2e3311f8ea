#pragma once

#include "api/convert/converted_files.h"
#include "api/convert/trial.h"

namespace onnxtune::api {

/// Compares a result with its source: on the data, and on made-up samples at several sizes of each
/// free axis. Fills in the status of `conversion`, and all that led to it. Returns the trial whose
/// values differed, if one did. Throws InputError for bad data, and EngineError if the source does
/// not load or an engine does not start.
std::optional<TrialRules> prove(const Source& source, const ConvertedFiles& result,
                                const ConvertOptions& options, results::Conversion& conversion,
                                exec::Context& context);

/// One trial of a result of one graph. Throws as prove() does.
bool agrees_in(const TrialRules& trial, const Source& source, const ConvertedFiles& result,
               const ConvertOptions& options, exec::Context& context);

}  // namespace onnxtune::api
