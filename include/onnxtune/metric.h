#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/options.h"

// The metrics by which a model is compared with its reference. See docs/tuning.md.

#pragma GCC visibility push(default)
namespace onnxtune {

enum class Unit : std::uint8_t { kShare, kDecibels, kNumber };
enum class Better : std::uint8_t { kHigher, kLower };

struct MetricInfo {
  std::string name;   ///< Its key in results: "sqnr_db".
  std::string label;  ///< For people: "SQNR".
  Unit unit = Unit::kNumber;
  Better better = Better::kHigher;

  /// The id of the option that limits it, such as "min-sqnr"; empty if there is none. Results store
  /// the limit under the same words, joined by '_'.
  std::string option;
  std::string example;  ///< Of a limit, as it is typed.
  std::string help;
  double largest_limit = 1;  ///< The least is 0.
  /// If it is the loss in a task's own metric, that metric's name: its key in Budget::max_drop.
  std::string drop_in;
  Unit own_unit = Unit::kShare;  ///< Of that metric itself.
};

/// Every built-in metric.
const std::vector<MetricInfo>& metric_infos();

/// A budget's limit by the id of its option, whether a field holds it or `Budget::limits`.
std::optional<double> limit_of(const Budget& budget, std::string_view option);
void set_limit(Budget& budget, std::string_view option, double value);
/// Its limit on a metric, whether that is set by the metric's option or in `Budget::max_drop`.
std::optional<double> limit_on(const Budget& budget, const MetricInfo& metric);

}  // namespace onnxtune
#pragma GCC visibility pop
