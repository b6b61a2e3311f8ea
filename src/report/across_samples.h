#pragma once

#include <string>

#include "onnxtune/results.h"
#include "report/page_parts.h"

// How the layers' differences vary from one sample of a diff to another.

namespace onnxtune::reporting {

/// The layers that lead in most pairs of samples. Empty if there are no pairs.
std::string sample_pairs_sentence(const results::Comparison& pair);

/// The chart with a line for each sample, and the table of pairs. Their files begin with `prefix`.
/// Nothing if no layer differs on any sample.
Markup across_samples_html(const results::Comparison& pair, const std::string& prefix,
                           Figures& figures);

}  // namespace onnxtune::reporting
