#include "tune/front.h"

#include <cmath>
#include <map>
#include <ranges>

namespace onnxtune::tuning {
namespace {

constexpr int kTriesPerTarget = 4;
/// A proposal that uses this much of its target is near enough.
constexpr double kNearEnough = 0.85;
/// Measurements are noisy, and one just past the target costs another.
constexpr double kAim = 0.94;
/// Any reserve within its target will do, so it is aimed well inside.
constexpr double kReserveAim = 0.8;
/// Of the budget, for the boldest proposal of all.
constexpr double kNeedsNoReserve = 0.2;
constexpr double kTiny = 1e-30;

using Measured = std::map<size_t, double>;

/// Extrapolates from the measured proposal that is nearest in error.
double expected_use(const Front& front, const Measured& measured, size_t proposal, double power) {
  const auto gap = [&](const auto& known) {
    return std::log((front[proposal].error + kTiny) / (front[known.first].error + kTiny));
  };
  const auto nearest = *std::ranges::min_element(
      measured, {}, [&](const auto& known) { return std::abs(gap(known)); });
  return nearest.second * std::exp(power * gap(nearest));
}

/// The next proposal to measure for a target, or nothing when there is no more to gain.
std::optional<size_t> next_proposal(const Front& front, const Measured& measured, double target,
                                    double aim, double power) {
  size_t first = 0;  // Proposals below this are no bolder than one that is known to fit.
  for (const auto& [proposal, use] : measured) {
    if (use <= target) first = proposal + 1;
  }
  if (first > 0 && measured.at(first - 1) >= kNearEnough * target) return std::nullopt;
  const auto too_bold = measured.lower_bound(first);
  const size_t end = too_bold == measured.end() ? front.size() : too_bold->first;
  for (size_t proposal = end; proposal-- > first;) {
    if (expected_use(front, measured, proposal, power) <= aim * target) return proposal;
  }
  // Predictions are rough: before giving up, try the safest plan there is.
  if (first == 0 && end > 0) return 0;
  return std::nullopt;
}

constexpr size_t kMaxStates = 1024;

/// A choice for each layer so far.
struct State {
  double bytes = 0;
  double error = 0;
  size_t previous = 0;
  Format format = Format::kFp32;
};

/// The places of the states that are best at some price of error in bytes. Such a state only grows
/// from another, so keeping them all keeps thinning from losing a little at every layer.
std::vector<size_t> convex_hull(std::span<const State> front) {
  std::vector<size_t> hull;
  const auto slope = [&](size_t from, size_t to) {
    return (front[to].error - front[from].error) / (front[to].bytes - front[from].bytes);
  };
  for (size_t i = 0; i < front.size(); ++i) {
    while (hull.size() > 1 && slope(hull[hull.size() - 2], hull.back()) >= slope(hull.back(), i))
      hull.pop_back();
    hull.push_back(i);
  }
  return hull;
}

/// From the smallest to the most exact; both of those are always kept.
std::vector<State> best_states(std::vector<State> states) {
  std::ranges::stable_sort(states, {}, [](const State& s) { return std::pair(s.bytes, s.error); });
  std::vector<State> front;
  for (const State& state : states) {
    if (front.empty() || state.error < front.back().error) front.push_back(state);
  }
  if (front.size() <= kMaxStates) return front;

  const double step = (front.back().bytes - front.front().bytes) / kMaxStates;
  const auto bucket = [&](const State& state) {
    return static_cast<size_t>((state.bytes - front.front().bytes) / step);
  };
  const std::vector<size_t> hull = convex_hull(front);
  std::vector<State> thinned;
  for (size_t i = 0; i < front.size(); ++i) {
    if (std::ranges::binary_search(hull, i) || bucket(front[i + 1]) != bucket(front[i]))
      thinned.push_back(front[i]);
  }
  return thinned;
}

}  // namespace

Front make_front(std::vector<Proposal> proposals) {
  std::ranges::stable_sort(proposals, {}, [](const Proposal& proposal) {
    return std::pair(proposal.error, proposal.cost);
  });
  Front front;
  for (Proposal& proposal : proposals) {
    if (front.empty() || proposal.cost < front.back().cost) front.push_back(std::move(proposal));
  }
  return front;
}

void search_front(const Front& front, std::span<const double> targets, double power,
                  double first_error,
                  const std::function<double(size_t proposal, double target)>& measure) {
  if (front.empty()) return;
  const size_t first = std::max<ptrdiff_t>(
      std::ranges::upper_bound(front, first_error, {}, &Proposal::error) - front.begin() - 1, 0);
  Measured measured{{first, measure(first, targets.back())}};
  for (const double target : std::views::reverse(targets)) {
    const auto boldest = measured.find(front.size() - 1);
    if (boldest != measured.end() && boldest->second <= kNeedsNoReserve) return;
    // Only the boldest target decides what is shipped; the others are there to fall back on.
    const bool is_reserve = target != targets.back();
    for (int attempt = 0; attempt < kTriesPerTarget; ++attempt) {
      const std::optional<size_t> proposal =
          next_proposal(front, measured, target, is_reserve ? kReserveAim : kAim, power);
      if (!proposal) break;
      measured[*proposal] = measure(*proposal, target);
      if (is_reserve && measured[*proposal] <= target) break;
    }
  }
}

Front solve_knapsack(std::span<const std::vector<Choice>> layers) {
  std::vector<std::vector<State>> stages{{State{}}};
  for (const std::vector<Choice>& choices : layers) {
    std::vector<State> states;
    for (size_t i = 0; i < stages.back().size(); ++i) {
      const State& before = stages.back()[i];
      for (const Choice& choice : choices) {
        states.push_back(
            {before.bytes + choice.bytes, before.error + choice.error, i, choice.format});
      }
    }
    stages.push_back(best_states(std::move(states)));
  }

  Front front;
  for (const State& last : std::views::reverse(stages.back())) {
    Proposal& proposal = front.emplace_back(quant::Plan(layers.size()), last.bytes, last.error);
    const State* state = &last;
    for (size_t layer = layers.size(); layer-- > 0; state = &stages[layer][state->previous]) {
      proposal.plan[layer] = state->format;
    }
  }
  return front;
}

}  // namespace onnxtune::tuning
