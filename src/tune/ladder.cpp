#include "tune/ladder.h"

#include <cmath>
#include <map>
#include <ranges>

namespace onnxtune {
namespace {

constexpr int kTriesPerTarget = 4;
/// A rung that uses this much of its target is near enough.
constexpr double kNearEnough = 0.8;
/// Measurements are noisy, and one just past the target costs another.
constexpr double kAim = 0.9;
constexpr double kTiny = 1e-30;

using Measured = std::map<size_t, double>;

/// Extrapolates from the measured rung that is nearest in error.
double expected_use(const Ladder& ladder, const Measured& measured, size_t rung, double power) {
  const auto gap = [&](const auto& known) {
    return std::log((ladder[rung].error + kTiny) / (ladder[known.first].error + kTiny));
  };
  const auto nearest = *std::ranges::min_element(
      measured, {}, [&](const auto& known) { return std::abs(gap(known)); });
  return nearest.second * std::exp(power * gap(nearest));
}

/// The next rung to measure for a target, or nothing when there is no more to gain.
std::optional<size_t> next_rung(const Ladder& ladder, const Measured& measured, double target,
                                double power) {
  size_t first = 0;  // Rungs below this are no bolder than one that is known to fit.
  for (const auto& [rung, use] : measured) {
    if (use <= target) first = rung + 1;
  }
  if (first > 0 && measured.at(first - 1) >= kNearEnough * target) return std::nullopt;
  const auto too_bold = measured.lower_bound(first);
  const size_t end = too_bold == measured.end() ? ladder.size() : too_bold->first;
  for (size_t rung = end; rung-- > first;) {
    if (expected_use(ladder, measured, rung, power) <= kAim * target) return rung;
  }
  // Predictions are rough: before giving up, try the safest plan there is.
  if (first == 0 && end > 0) return 0;
  return std::nullopt;
}

}  // namespace

Ladder make_ladder(std::vector<Rung> rungs) {
  std::ranges::stable_sort(rungs, {},
                           [](const Rung& rung) { return std::pair(rung.error, rung.cost); });
  Ladder ladder;
  for (Rung& rung : rungs) {
    if (ladder.empty() || rung.cost < ladder.back().cost) ladder.push_back(std::move(rung));
  }
  return ladder;
}

void climb(const Ladder& ladder, std::span<const double> targets, double power,
           const std::function<double(size_t rung, double target)>& measure) {
  if (ladder.empty()) return;
  Measured measured{{ladder.size() - 1, measure(ladder.size() - 1, targets.back())}};
  for (const double target : std::views::reverse(targets)) {
    for (int attempt = 0; attempt < kTriesPerTarget; ++attempt) {
      const std::optional<size_t> rung = next_rung(ladder, measured, target, power);
      if (!rung) break;
      const double use = measured[*rung] = measure(*rung, target);
      // Only the boldest target decides what is shipped; the others are there to fall back on.
      if (use <= target && target != targets.back()) break;
    }
  }
}

}  // namespace onnxtune
