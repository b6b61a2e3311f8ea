#include "report/task_words.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

#include "base/text.h"

namespace onnxtune::reporting {

std::string own_label(const MetricInfo& drop) {
  return drop.label.substr(0, drop.label.rfind(' '));
}

std::string own_label(const std::string& name) {
  const auto known = std::ranges::find(metric_infos(), name, &MetricInfo::drop_in);
  return known == metric_infos().end() ? one_line(name) : own_label(*known);
}

std::string role_text(const results::Scoring& scoring, size_t output) {
  if (output >= scoring.roles.size()) return {};
  const Role role = scoring.roles[output];
  if (role == Role::kDetections && scoring.detector)
    return text("{} ({})", to_string(role), to_string(*scoring.detector));
  if (role == Role::kEmbedding && scoring.pooling)
    return text("{} ({} pooling)", to_string(role), to_string(*scoring.pooling));
  return std::string(to_string(role));
}

std::string roles_sentence(const results::Scoring& scoring) {
  results::Named<std::vector<std::string>> by_role;
  for (size_t i = 0; i < std::min(scoring.roles.size(), scoring.names.size()); ++i) {
    const std::string role = role_text(scoring, i);
    std::vector<std::string> names =
        by_role.contains(role) ? by_role[role] : std::vector<std::string>();
    names.push_back(text("'{}'", scoring.names[i]));
    by_role.set(role, names);
  }
  std::vector<std::string> parts;
  for (const auto& [role, names] : by_role)
    parts.push_back(text("{} as {}", join_some(names, 3), role));
  return parts.empty() ? "" : one_line(text("Read {}.", join(parts, "; ")));
}

std::string agreement_title(const std::optional<results::Scoring>& scoring) {
  if (!scoring || scoring->class_output) return "top-1";
  if (scoring->detector) return "boxes matched";
  return std::ranges::contains(scoring->roles, Role::kPixels)   ? "pixels unchanged"
         : std::ranges::contains(scoring->roles, Role::kTokens) ? "tokens unchanged"
                                                                : "top-1";
}

std::vector<results::ClassFigures::Class> classes_that_lost(const results::ClassFigures& figures) {
  // By the drop alone, the first would always be a class of one or two objects.
  const auto loss = [](const results::ClassFigures::Class& one) {
    return (one.reference - one.value) * std::sqrt(static_cast<double>(one.count));
  };
  std::vector<results::ClassFigures::Class> lost = figures.classes;
  std::erase_if(lost, [&](const auto& one) { return !(loss(one) > 0); });
  std::ranges::stable_sort(lost, std::greater(), loss);
  return lost;
}

std::string losses_sentence(const std::optional<results::ClassFigures>& figures) {
  if (!figures) return {};
  std::vector<std::string> parts;
  for (const auto& one : classes_that_lost(*figures) | std::views::take(3))
    parts.push_back(text("{} ({:.1f} to {:.1f})", one.name, one.reference * 100, one.value * 100));
  return parts.empty() ? "" : text("{} fell most for {}.", own_label(figures->metric), join(parts));
}

}  // namespace onnxtune::reporting
