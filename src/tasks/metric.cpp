#include "tasks/metric.h"

namespace onnxtune::tasks {
namespace {

/// Null for a limit that has no field of its own.
std::optional<double> Budget::* field_of(std::string_view option) {
  if (option == "min-agreement") return &Budget::min_agreement;
  if (option == "max-accuracy-drop") return &Budget::max_accuracy_drop;
  if (option == "min-sqnr") return &Budget::min_sqnr;
  return option == "min-cosine" ? &Budget::min_cosine : nullptr;
}

}  // namespace

const Metric& Metric::for_limit(const Task& task, const std::string& model) const {
  if (!applies(task)) throw input_error("{}: has no output to measure {} on", model, info_.label);
  return *this;
}

const Metric& metric_for(const Task& task, const MetricInfo& info) {
  const Metric* first = nullptr;
  for (const MetricId id : Metrics::keys()) {
    const Metric& metric = Metrics::at(id);
    if (metric.info().name != info.name) continue;
    if (metric.applies(task)) return metric;
    if (!first) first = &metric;
  }
  ensure(first != nullptr, "a built-in metric");
  return *first;
}

MetricInfo agreement_info() {
  return {"agreement",
          "agreement",
          Unit::kShare,
          Better::kHigher,
          "min-agreement",
          "98%",
          "Answers unchanged: top-1, tokens, pixels, boxes or ids"};
}

MetricInfo kl_info() {
  return {"kl",
          "KL",
          Unit::kNumber,
          Better::kLower,
          "max-kl",
          "0.02",
          "Mean KL divergence of the class scores, in nats",
          /*largest_limit=*/100};
}

MetricInfo divergence_info() {
  return {"kl_divergence", "KL divergence", Unit::kNumber, Better::kLower};
}

double Metric::forecast(StatsList stats, const Outlook& outlook) const {
  return share_used(outlook.bound ? *outlook.bound : reduce(stats), outlook.limit);
}

}  // namespace onnxtune::tasks

namespace onnxtune {

const std::vector<MetricInfo>& metric_infos() {
  static const std::vector<MetricInfo> infos = [] {
    std::vector<MetricInfo> all;
    for (const tasks::MetricId id : tasks::Metrics::keys()) {
      const tasks::Metric& metric = tasks::Metrics::at(id);
      if (std::ranges::contains(all, metric.info().name, &MetricInfo::name)) continue;
      if (metric.traits().always_reported || !metric.info().option.empty())
        all.push_back(metric.info());
    }
    return all;
  }();
  return infos;
}

std::optional<double> limit_of(const Budget& budget, std::string_view option) {
  if (const auto field = tasks::field_of(option); field && budget.*field) return budget.*field;
  const auto limit = budget.limits.find(option);
  return limit == budget.limits.end() ? std::nullopt : std::optional(limit->second);
}

std::optional<double> limit_on(const Budget& budget, const MetricInfo& metric) {
  const std::optional<double> own = limit_of(budget, metric.option);
  const auto drop = budget.max_drop.find(metric.drop_in);
  return drop == budget.max_drop.end() ? own : std::min(drop->second, own.value_or(drop->second));
}

void set_limit(Budget& budget, std::string_view option, double value) {
  if (const auto field = tasks::field_of(option)) {
    budget.*field = value;
  } else {
    budget.limits[std::string(option)] = value;
  }
}

}  // namespace onnxtune
