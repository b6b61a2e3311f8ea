#pragma once

#include <string>
#include <vector>

#include "onnxtune/metric.h"
#include "onnxtune/results.h"
#include "report/text_table.h"

// The table of the float model against the models that were written. Its first row has the titles.

namespace onnxtune::reporting {

/// "1.2% [0.3, 2.1]"; empty if it was not measured.
std::string interval_text(const std::optional<results::Interval>& interval, Unit unit);

struct ShippedPick {
  const std::string& name;
  const results::PickedModel& model;
};

/// The picks that have a model.
std::vector<ShippedPick> shipped_picks(const TuneResult& run);

/// "smallest.onnx", or "smallest/" for a model folder.
std::string pick_file_name(const results::PickedModel& pick);
/// The name of the model's folder, if that was given; or else of its file.
std::string model_name(const results::ModelFile& model);

/// Shows the figures that the budget limits, and those that suit the model. A pick must have one.
std::vector<TextRow> comparison_rows(const TuneResult& run);
std::vector<TextRow> comparison_rows(const QuantizeResult& result);

/// Whether a limit is about a classifier's answers.
bool limits_answers(const results::Budget& budget);

}  // namespace onnxtune::reporting
