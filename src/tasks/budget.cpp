#include "tasks/budget.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace onnxtune::tasks {
namespace {

void check_range(std::optional<double> value, double low, double high, std::string_view message) {
  if (value && (std::isnan(*value) || *value < low || *value > high)) {
    throw input_error("{}", message);
  }
}

}  // namespace

std::vector<std::string> task_metric_names() {
  std::vector<std::string> names;
  for (const MetricInfo& metric : metric_infos()) {
    if (!metric.drop_in.empty()) names.push_back(metric.drop_in);
  }
  return names;
}

void validate(const Budget& budget) {
  for (const auto& [option, limit] : budget.limits) {
    if (option.empty() || !std::ranges::contains(metric_infos(), option, &MetricInfo::option))
      throw input_error("the budget has a limit '{}', which no metric takes", option);
  }
  for (const auto& [name, limit] : budget.max_drop) {
    if (!std::ranges::contains(task_metric_names(), name))
      throw input_error("@max-drop: there is no metric '{}', only {}", name,
                        join(task_metric_names()));
    check_range(limit, 0, 1, text("@max-drop: {} must be from 0% to 100%", name));
  }
  for (const MetricInfo& metric : metric_infos()) {
    const std::string range = metric.unit == Unit::kShare
                                  ? text("0% to {:g}%", 100 * metric.largest_limit)
                                  : text("0 to {:g}{}", metric.largest_limit,
                                         metric.unit == Unit::kDecibels ? " (dB)" : "");
    check_range(limit_of(budget, metric.option), 0, metric.largest_limit,
                text("{} must be from {}", OptionId(metric.option), range));
  }
  check_range(budget.confidence, 0.5, 0.9991, text("@confidence must be from 50% to 99.9%"));
  if (const std::optional<OwnScore>& own = budget.own_score) {
    if (own->measure ? own->keep || own->reduce : !own->keep || !own->reduce)
      throw input_error("own_score needs its `measure`, or else both `keep` and `reduce`");
    check_range(own->span, 1e-300, 1e300, "own_score's span must be above 0");
    check_range(own->max_drop, 0, own->span, "own_score's max_drop must be from 0 to its span");
  }
}

bool has_limit(const Budget& budget) {
  return budget.own_score || std::ranges::any_of(metric_infos(), [&](const MetricInfo& metric) {
           return limit_on(budget, metric).has_value();
         });
}

bool limits_answers(const Budget& budget) {
  return limit_of(budget, "min-agreement") || limit_of(budget, "max-accuracy-drop") ||
         limit_of(budget, "max-kl") || !budget.max_drop.empty();
}

bool is_gate(const Budget& budget) { return has_limit(budget) || budget.confidence; }

std::string describe(const Budget& budget) {
  std::vector<std::string> limits;
  for (const MetricInfo& metric : metric_infos()) {
    const std::optional<double> limit = limit_on(budget, metric);
    if (!limit) continue;
    std::string amount = text("{:.10g}", *limit);
    if (metric.unit == Unit::kShare) amount = text("{:g}%", *limit * 100);
    if (metric.unit == Unit::kDecibels) amount = text("{:g} dB", *limit);
    limits.push_back(
        text("{} {} {}", metric.label, metric.better == Better::kHigher ? ">=" : "<=", amount));
  }
  if (const std::optional<OwnScore>& own = budget.own_score)
    limits.push_back(one_line(text("{} drop <= {:g}", own->name, own->max_drop)));
  return join(limits) +
         (budget.confidence ? text(" at {:g}% confidence", *budget.confidence * 100) : "");
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"certified", "estimated", "insufficient", "failed", "measured"};
  return kNames.at(std::to_underlying(verdict));
}

}  // namespace onnxtune::tasks
