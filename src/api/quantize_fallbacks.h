#pragma once

#include "api/evidence.h"
#include "api/results/tune.h"
#include "tune/fallback.h"

// What `quantize` holds a conversion to.

namespace onnxtune::api {

/// Whether a budget says which layers fall back: the user's, or that of the outputs' roles.
/// Otherwise their SQNR does.
bool goes_by_budget(const QuantizeOptions& options, const eval::Evaluator& evaluator,
                    const quant::Network& network);

void fall_back_as_needed(tuning::Conversion& conversion, const formats::Prepared& model,
                         const Evidence& evidence, const QuantizeOptions& options);

/// In one line.
void warn_of_fallbacks(const tuning::Conversion& conversion, const quant::Network& network,
                       exec::Context& context);

/// Sets the verdict, and any failure, as `tune` does: in batches too where those matter.
void test_budget(FinishedConversion& done, const Evidence& evidence,
                 const tasks::Criteria& criteria, const tasks::Fidelity& alone,
                 const eval::Candidate& candidate);

}  // namespace onnxtune::api
