#pragma once

#include "tasks/metric.h"

// What the metrics of floating-point outputs are made from.

namespace onnxtune::tasks {

/// One output of one sample, against the reference's.
struct SignalScore {
  stats::Power power;
  double cosine = 1;
  size_t output = 0;  ///< Among all the model's outputs.
  Share rows;         ///< Those that have no match, and are not in the figures above.
  bool same_shape = true;
  bool is_side_output = false;  ///< See Task.
};

constexpr std::string_view kSignals = "signals";

/// With `channels`, it also gets the power of each of the signal's channels.
SignalScore compare_signal(const Signal& signal, const Tensor& reference, const Tensor& actual,
                           std::vector<stats::Power>* channels = nullptr);

/// As in Task::signals.
std::span<const SignalScore> signals_of(const Score& score);

struct ChannelNoise {
  double ratio = 0;
  size_t output = 0;
  size_t channel = 0;

  auto operator<=>(const ChannelNoise&) const = default;
};

/// Noise over signal, pooled over samples.
struct Noise {
  double total = 0;  ///< Summed over outputs.
  double worst = 0;  ///< Of the worst output.
  /// Of the worst channel among those that carry a signal in most samples.
  std::optional<ChannelNoise> worst_channel;
  std::optional<double> side;  ///< guarded() of the side outputs, if there are any.
  bool reshaped = false;       ///< An output had another shape.
  /// The share of the rows that have no match. It follows the size of the noise, and not its power.
  double lost_rows = 0;

  /// A pooled figure hides a small channel that is ruined. This is the worst output's noise, or the
  /// worst channel's or that of the lost rows less 10 dB, if that is more.
  double guarded() const {
    return std::max(
        {worst, worst_channel.value_or(ChannelNoise()).ratio / 10, lost_rows * lost_rows / 10});
  }
};

Noise noise_of(StatsList stats);
/// Of a sample that has no signal, and is to count as having that much noise.
Stats noise_stats(double ratio);
inline Noise noise_of(const Scores& scores) { return noise_of(stats_of(scores, kSignals)); }

class SignalMetric : public Metric {
 public:
  using Metric::Metric;

  bool applies(const Task& task) const override { return !task.signals.empty(); }
  std::string_view statistic() const override { return kSignals; }
  Stats observe(const Observation& seen) const override;
  bool has_converged(StatsList stats) const override;
};

}  // namespace onnxtune::tasks
