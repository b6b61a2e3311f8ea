#include "tune/vnni_gain.h"

#include <cmath>
#include <ranges>

#include "formats/defaults.h"

namespace onnxtune::tuning {

std::optional<double> vnni_gain(const formats::Prepared& model, const Sensitivity& sensitivity,
                                const SpeedFronts& fronts, std::span<const Point> points,
                                double growth) {
  constexpr double kLeastGain = 0.03;
  auto measured = points | std::views::filter([](const Point& point) {
                    return point.origin == Origin::kSpeedFront && point.budget_use > 0;
                  });
  if (model.network.target->weights.bits == 8 || measured.empty()) return std::nullopt;
  const Point& nearest = *std::ranges::min_element(measured, {}, [](const Point& point) {
    return std::abs(std::log(point.budget_use / kTargets.back()));
  });
  const double allowed = sensitivity.predict(model.network, nearest.plan) *
                         std::pow(kTargets.back() / nearest.budget_use, 1 / growth);
  double now = 1;
  double then = 1;
  for (const Proposal& proposal : std::views::join(fronts.predicted)) {
    double spared = 0;
    for (const auto& [format, errors] : std::views::zip(proposal.plan, sensitivity.weights)) {
      if (!quant::is_static(format) && !quant::is_dynamic(format)) continue;
      spared += std::clamp(errors[formats::kIntegerFormats.front()] - errors[formats::kPlainFormat],
                           0.0, errors[format]);
    }
    if (proposal.error <= allowed) now = std::min(now, proposal.cost);
    if (proposal.error - spared <= allowed) then = std::min(then, proposal.cost);
  }
  return now - then >= kLeastGain ? std::optional(now - then) : std::nullopt;
}

}  // namespace onnxtune::tuning
