#include "eval/timing.h"

#include <cmath>

namespace onnxtune {
namespace {

/// A turn is long enough for the clock, and for the caches to belong to one model.
constexpr double kTurnSeconds = 0.002;

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::lround(share * static_cast<double>(values.size() - 1))];
}

}  // namespace

Latency measure_latency(const Session& candidate, const Session& reference, const Tensors& feed,
                        Effort effort) {
  // The first runs allocate, and the second plans memory.
  candidate.time(feed, 2);
  reference.time(feed, 1);
  const double once = std::max(reference.time(feed, 1), 1e-7);
  const double repeats = std::ceil(kTurnSeconds / once);
  const double affordable = (effort == Effort::kQuick ? 0.1 : 0.6) / (2 * once * repeats);
  const auto rounds =
      static_cast<size_t>(effort == Effort::kQuick ? std::clamp(affordable, 7.0, 15.0)
                                                   : std::clamp(affordable, 11.0, 41.0));
  std::vector<double> ratios;
  std::vector<double> float_times;
  for (size_t round = 0; round < rounds; ++round) {
    const auto turn = [&](const Session& session) {
      return session.time(feed, static_cast<size_t>(repeats));
    };
    const double before = round % 2 == 0 ? turn(candidate) : 0;
    float_times.push_back(turn(reference));
    ratios.push_back((round % 2 == 0 ? before : turn(candidate)) / float_times.back());
  }
  return {quantile(ratios, 0.5), quantile(ratios, 0.25), quantile(ratios, 0.75),
          quantile(float_times, 0.5)};
}

}  // namespace onnxtune
