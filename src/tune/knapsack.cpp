#include "tune/knapsack.h"

#include <ranges>

namespace onnxtune {
namespace {

constexpr size_t kMaxStates = 1024;

/// A choice for each layer so far.
struct State {
  double bytes = 0;
  double error = 0;
  size_t previous = 0;
  Format format = Format::kFp32;
};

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
  std::vector<State> thinned{front.front()};
  for (size_t i = 1; i < front.size(); ++i) {
    if (i + 1 == front.size() || bucket(front[i + 1]) != bucket(front[i]))
      thinned.push_back(front[i]);
  }
  return thinned;
}

}  // namespace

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
    Proposal& proposal = front.emplace_back(Plan(layers.size()), last.bytes, last.error);
    const State* state = &last;
    for (size_t layer = layers.size(); layer-- > 0; state = &stages[layer][state->previous]) {
      proposal.plan[layer] = state->format;
    }
  }
  return front;
}

}  // namespace onnxtune
