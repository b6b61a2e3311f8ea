#pragma once

#include <string>
#include <vector>

#include "base/json.h"

// What the terminal and the page both say about a diff, from its JSON alone.

namespace onnxtune {

std::string percent_text(double share);
std::string decibel_text(double db);

/// The name of the cell that `index` counts.
std::string cell_name(const Json& record, const Json& index);

/// "0.61 ms [0.60, 0.63]"; empty if the cell was not timed.
std::string latency_text(const Json& cell);

/// Cells that failed or do not repeat themselves, and a reference that stands in for one.
std::vector<std::string> cell_alerts(const Json& record);

/// The bridges, and the outputs whose figures need a word.
std::vector<std::string> comparison_notes(const Json& comparison);

/// Which layer is at fault, or why none is. Empty without --layers.
std::vector<std::string> layer_sentences(const Json& comparison);

}  // namespace onnxtune
