#pragma once

#include <string>
#include <vector>

#include "onnxtune/metric.h"
#include "onnxtune/results.h"
#include "report/data_table.h"

// What the terminal and the page both say about a diff.

namespace onnxtune::reporting {

/// "b.onnx against a.onnx".
std::string pair_name(const DiffResult& diff, const results::Comparison& pair);

/// Nothing if it was not measured.
std::optional<double> estimate_of(const results::Metrics& measured, const std::string& name);

/// The further metrics of any comparison, but for KL where it has its column as a plain number.
std::vector<MetricInfo> further_columns(const DiffResult& diff);
/// What the outputs mean in the first comparison.
std::optional<results::Scoring> first_scoring(const DiffResult& diff);
ShowNumber shown_as(Unit unit);

/// "Budget: ..."; empty if there is none.
std::string budget_line(const DiffResult& diff);

/// Cells that failed or are not deterministic, and a reference that stands in for a failed one.
std::vector<std::string> cell_alerts(const DiffResult& diff);

/// What was done to compare the two, and the outputs whose figures need a remark.
std::vector<std::string> comparison_notes(const results::Comparison& pair);

/// Which layer is at fault, or why none is. Empty without --layers.
std::vector<std::string> layer_sentences(const results::Comparison& pair);

}  // namespace onnxtune::reporting
