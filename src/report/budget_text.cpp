#include "report/budget_text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>

#include "base/text.h"

namespace onnxtune::reporting {
namespace {

std::string replaced(std::string name, char from, char to) {
  std::ranges::replace(name, from, to);
  return name;
}

MetricInfo unregistered(const std::string& name, Better better) {
  return {name, one_line(replaced(name, '_', ' ')), Unit::kNumber, better};
}

MetricInfo info_named(const std::string& name) {
  const auto known = std::ranges::find(metric_infos(), name, &MetricInfo::name);
  return known != metric_infos().end() ? *known : unregistered(name, Better::kHigher);
}

std::string limit_text(const LimitedMetric& limited) {
  const auto& [info, limit] = limited;
  return text("{} {} {}", info.label, info.better == Better::kHigher ? ">=" : "<=",
              info.unit == Unit::kShare      ? text("{:g}%", limit * 100)
              : info.unit == Unit::kDecibels ? text("{:g} dB", limit)
                                             : text("{:.10g}", limit));
}

/// "; default guard on the other outputs: SQNR >= 30 dB on 'boxes'", or nothing.
std::string guards_text(const results::Budget& budget) {
  std::map<std::string, std::vector<std::string>> by_limit;
  for (const results::Guard& guard : budget.guards) {
    const std::string limit =
        guard.min_sqnr ? text("SQNR >= {:g} dB on", *guard.min_sqnr)
                       : text("{:g}% unchanged in", guard.min_unchanged.value_or(0) * 100);
    by_limit[limit].push_back(text("'{}'", one_line(guard.output)));
  }
  std::vector<std::string> parts;
  for (const auto& [limit, outputs] : by_limit)
    parts.push_back(text("{} {}", limit, join_some(outputs, 3)));
  std::string all =
      parts.empty() ? "" : "; default guard on the other outputs: " + join(parts, " and ");
  for (const auto& [name, least] : budget.further_guards)
    all += "; default guard: " + limit_text({info_named(name), least});
  return all;
}

}  // namespace

std::string limit_key(const MetricInfo& metric) {
  return metric.option.empty() ? "max_" + metric.name : replaced(metric.option, '-', '_');
}

std::vector<LimitedMetric> limited_metrics(const results::Budget& budget) {
  const std::vector<MetricInfo>& infos = metric_infos();
  std::vector<LimitedMetric> limited;
  for (const auto& [key, limit] : budget.limits) {
    const auto known = std::ranges::find(infos, key, limit_key);
    limited.emplace_back(
        known != infos.end()
            ? *known
            : unregistered(key.substr(key.find('_') + 1),
                           key.starts_with("min_") ? Better::kHigher : Better::kLower),
        limit);
  }
  return limited;
}

std::vector<MetricInfo> further_metrics(const results::Metrics& measured) {
  constexpr std::array<std::string_view, 8> kLaidOut{
      "agreement",     "accuracy_drop", "sqnr_db",        "cosine",
      "other_sqnr_db", "id_agreement",  "own_score_drop", "latency_ratio"};
  const std::vector<MetricInfo>& infos = metric_infos();
  std::vector<MetricInfo> further;
  for (const auto& [name, interval] : measured.intervals) {
    if (!std::ranges::contains(kLaidOut, name)) further.push_back(info_named(name));
  }
  // Not every number is a metric, so these go by the registry.
  for (const MetricInfo& info : infos) {
    if (measured.number(info.name) && !measured.interval(info.name) &&
        !std::ranges::contains(kLaidOut, info.name) && info.name != "kl_divergence" &&
        info.name != "dissimilarity" && info.name != "box_error")
      further.push_back(info);
  }
  return further;
}

std::optional<results::Interval> figure_named(const results::Metrics& measured,
                                              std::string_view name) {
  const std::optional<double> number = measured.number(name);
  if (!number || measured.interval(name)) return measured.interval(name);
  return results::Interval{*number, NAN, NAN};
}

std::string budget_text(const results::Budget& budget) {
  std::vector<std::string> limits;
  for (const LimitedMetric& limited : limited_metrics(budget))
    limits.push_back(limit_text(limited));
  if (const auto& own = budget.own_score)
    limits.push_back(one_line(text("{} drop <= {:g}", own->name, own->max_drop)));
  return join(limits) +
         (budget.confidence ? text(" at {:g}% confidence", *budget.confidence * 100) : "") +
         (budget.is_default ? " (the default for this model)" : "") + guards_text(budget);
}

std::string budget_text(const TuneResult::Budget& budget) {
  std::vector<std::string> parts{budget_text(static_cast<const results::Budget&>(budget))};
  std::erase(parts, "");
  std::vector<std::string> limits;
  if (budget.max_bytes) limits.push_back("size <= " + byte_count(*budget.max_bytes));
  if (budget.max_latency_ratio)
    limits.push_back(text("latency <= {:g}x", *budget.max_latency_ratio));
  if (budget.max_latency_ms) limits.push_back(text("latency <= {:g} ms", *budget.max_latency_ms));
  if (!limits.empty()) parts.push_back((parts.empty() ? "" : "for best, ") + join(limits));
  return join(parts, "; ");
}

}  // namespace onnxtune::reporting
