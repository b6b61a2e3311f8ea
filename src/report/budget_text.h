#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/metric.h"
#include "onnxtune/results.h"

// How the views learn what a budget limits, and what was measured beyond their fixed columns.

namespace onnxtune::reporting {

struct LimitedMetric {
  MetricInfo info;
  double limit = 0;
};

/// The key of a metric's limit in a budget: "min_sqnr".
std::string limit_key(const MetricInfo& metric);

/// A limit that the registry lacks, as in a later release's file, is described by its key.
std::vector<LimitedMetric> limited_metrics(const results::Budget& budget);

/// The metrics that were measured, other than those that the views lay out by name.
std::vector<MetricInfo> further_metrics(const results::Metrics& measured);

/// A metric's interval; or its number, with NaN for both ends.
std::optional<results::Interval> figure_named(const results::Metrics& measured,
                                              std::string_view name);

/// "agreement >= 98%, SQNR >= 30 dB", with the confidence and the guards.
std::string budget_text(const results::Budget& budget);
std::string budget_text(const TuneResult::Budget& budget);

}  // namespace onnxtune::reporting
