#include "eval/timing.h"

#include <cmath>

namespace onnxtune::eval {
namespace {

/// A turn is long enough for the clock, and for the caches to belong to one model.
constexpr double kTurnSeconds = 0.002;
/// A run this long evens out most noise by itself.
constexpr double kLongRunSeconds = 0.03;

/// Timing goes on until the median's doubt is this small, or the time is up.
struct Patience {
  size_t min_rounds;
  double doubt;
  double seconds;
};

constexpr Patience kQuickPatience{5, 0.015, 0.12};
constexpr Patience kCarefulPatience{11, 0.01, 0.35};

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

}  // namespace

Latency measure_latency(const engine::Session& candidate, const engine::Session& reference,
                        const Tensors& feed, Effort effort) {
  // The first runs allocate, and the second plans memory.
  candidate.time(feed, 2);
  reference.time(feed, 1);
  const double once = std::max(reference.time(feed, 1), 1e-7);
  const double repeats = std::ceil(kTurnSeconds / once);
  Patience patience = effort == Effort::kQuick ? kQuickPatience : kCarefulPatience;
  if (once > kLongRunSeconds) patience.min_rounds = (patience.min_rounds + 1) / 2;
  std::vector<double> ratios;
  std::vector<double> float_times;
  for (size_t rounds = 1;; ++rounds) {
    const auto turn = [&](const engine::Session& session) {
      return session.time(feed, static_cast<size_t>(repeats));
    };
    const double before = rounds % 2 == 1 ? turn(candidate) : 0;
    float_times.push_back(turn(reference));
    ratios.push_back((rounds % 2 == 1 ? before : turn(candidate)) / float_times.back());
    const Latency latency{quantile(ratios, 0.5), quantile(ratios, 0.25), quantile(ratios, 0.75),
                          quantile(float_times, 0.5), rounds};
    const double spent = static_cast<double>(rounds) * repeats * once * (1 + latency.ratio);
    if (rounds >= patience.min_rounds &&
        (latency.doubt() <= patience.doubt || spent >= patience.seconds))
      return latency;
  }
}

}  // namespace onnxtune::eval
