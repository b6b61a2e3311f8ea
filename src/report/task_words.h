#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxtune/metric.h"
#include "onnxtune/results.h"

// What the views say of a model's task.

namespace onnxtune::reporting {

/// "mAP", for the metric that is a drop in that.
std::string own_label(const MetricInfo& drop);
/// The same, by its key in Budget::max_drop.
std::string own_label(const std::string& name);

/// "detections (yolox)".
std::string role_text(const results::Scoring& scoring, size_t output);
/// Empty for a result that stores no roles.
std::string roles_sentence(const results::Scoring& scoring);

/// What `agreement` counts: "top-1", or "boxes matched".
std::string agreement_title(const std::optional<results::Scoring>& scoring);

/// Those whose figure fell, the surest fall first.
std::vector<results::ClassFigures::Class> classes_that_lost(const results::ClassFigures& figures);
/// Names the first few of those; empty if there are none.
std::string losses_sentence(const std::optional<results::ClassFigures>& figures);

}  // namespace onnxtune::reporting
