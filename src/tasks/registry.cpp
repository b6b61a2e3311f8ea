#include "onnxtune/metric.h"

namespace onnxtune {
namespace {

/// The limits that have a field of their own.
const std::map<std::string_view, std::optional<double> Budget::*> kFields{
    {"min-agreement", &Budget::min_agreement},
    {"max-accuracy-drop", &Budget::max_accuracy_drop},
    {"min-sqnr", &Budget::min_sqnr},
    {"min-cosine", &Budget::min_cosine}};

}  // namespace

const std::vector<MetricInfo>& metric_infos() {
  static const std::vector<MetricInfo> infos{
      {"agreement", "agreement", Unit::kShare, Better::kHigher, "min-agreement", "98%",
       "Top-1 answers unchanged from the reference"},
      {"accuracy_drop", "accuracy drop", Unit::kShare, Better::kLower, "max-accuracy-drop", "1%",
       "Top-1 accuracy lost, in points; needs labels"},
      {"sqnr_db", "SQNR", Unit::kDecibels, Better::kHigher, "min-sqnr", "30",
       "Signal to noise in dB, on each float output", 300},
      {"cosine", "cosine", Unit::kNumber, Better::kHigher, "min-cosine", "0.99",
       "Mean cosine similarity, for embeddings"}};
  return infos;
}

std::optional<double> limit_of(const Budget& budget, std::string_view option) {
  const auto field = kFields.find(option);
  if (field != kFields.end() && budget.*field->second) return budget.*field->second;
  const auto limit = budget.limits.find(option);
  return limit == budget.limits.end() ? std::nullopt : std::optional(limit->second);
}

void set_limit(Budget& budget, std::string_view option, double value) {
  if (const auto field = kFields.find(option); field != kFields.end()) {
    budget.*field->second = value;
  } else {
    budget.limits[std::string(option)] = value;
  }
}

}  // namespace onnxtune
