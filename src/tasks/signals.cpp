#include "tasks/signals.h"

#include <algorithm>
#include <cmath>

#include "tasks/embedding.h"
#include "tasks/ids.h"

namespace onnxtune::tasks {
namespace {

std::optional<ChannelNoise> worst_channel(StatsList stats, size_t signal) {
  const size_t output = stats[0]->rows<SignalScore>()[signal].output;
  std::optional<ChannelNoise> worst;
  for (size_t channel = 0; channel < stats[0]->rows<stats::Power>(signal + 1).size(); ++channel) {
    stats::Power total;
    size_t active = 0;
    for (const Stats* sample : stats) {
      const stats::Power& power = sample->rows<stats::Power>(signal + 1)[channel];
      total += power;
      if (power.signal > 0) ++active;
    }
    if (active * 2 > stats.size())
      worst = std::max(worst, std::optional(ChannelNoise{total.ratio(), output, channel}));
  }
  return worst;
}

/// Where a model gives nothing but ids, the share that changed stands for the size of the noise,
/// which it follows. So 1% is 40 dB.
Stats ids_as_signal(const Observation& seen) {
  const double changed = std::ranges::max(changed_ids(seen));
  return noise_stats(changed * changed);
}

Share lost_rows(const Observation& seen, size_t output) {
  for (size_t i = 0; i < seen.task.rows.size(); ++i) {
    if (std::ranges::contains(seen.task.rows[i].columns, output, &RowSet::Column::output))
      return seen.matched.lost[i];
  }
  return {};
}

/// Empty for an element that this sample's sequence lacks.
Tensor part_for(const Signal& signal, const Tensor& output) {
  if (!signal.element) return output;
  const bool present = output.rank() > 0 && *signal.element < output.dim(0);
  return present ? output.rows(*signal.element, 1) : vector_tensor(std::vector<float>());
}

}  // namespace

SignalScore compare_signal(const Signal& signal, const Tensor& reference, const Tensor& actual,
                           std::vector<stats::Power>* channels) {
  const Tensor reference_floats = convert(part_for(signal, reference), DataType::kFloat);
  const Tensor actual_floats = convert(part_for(signal, actual), DataType::kFloat);
  const std::span<const float> expected = reference_floats.values<float>();
  // Results of another shape, such as another number of boxes, have nothing in common.
  const bool alike = reference.shape() == actual.shape();
  const std::span<const float> got = actual_floats.values<float>();
  SignalScore result{.output = signal.index, .same_shape = alike};
  if (channels) channels->assign(signal.channels, {});
  const bool by_channel = channels && signal.channels > 0 &&
                          signal.channel_axis < reference.rank() &&
                          reference.dim(signal.channel_axis) == signal.channels;
  size_t run = expected.size();  // Consecutive values in one channel.
  if (by_channel) {
    run = 1;
    for (size_t axis = signal.channel_axis + 1; axis < reference.rank(); ++axis) {
      run *= reference.dim(axis);
    }
  }
  double got_power = 0;
  for (size_t start = 0; start < expected.size(); start += run) {
    stats::Power part;
    for (size_t i = start; i < start + run; ++i) {
      const double want = expected[i];
      const double have = alike ? got[i] : 0;
      if (!std::isfinite(want) || !std::isfinite(have)) {
        if (want != have && !(std::isnan(want) && std::isnan(have))) part.noise = INFINITY;
        continue;
      }
      if (want == have && std::abs(want) >= stats::kMaskSize) continue;
      part += {want * want, (have - want) * (have - want)};
      got_power += have * have;
    }
    result.power += part;
    if (by_channel) (*channels)[start / run % signal.channels] += part;
  }
  const auto [power, noise] = result.power;
  if (noise > 0) {
    const bool comparable = power > 0 && got_power > 0 && std::isfinite(noise);
    const double cosine = (power + got_power - noise) / (2 * std::sqrt(power * got_power));
    result.cosine = comparable ? std::clamp(cosine, -1.0, 1.0) : 0;
  }
  return result;
}

Stats noise_stats(double ratio) {
  return Stats()
      .add(std::vector<SignalScore>{{.power = {1, ratio}}})
      .add(std::vector<stats::Power>());
}

std::span<const SignalScore> signals_of(const Score& score) {
  return score.stats.find(kSignals)->second.rows<SignalScore>();
}

Noise noise_of(StatsList stats) {
  ensure(!stats.empty(), "at least one score");
  Noise noise;
  const std::span<const SignalScore> signals = stats[0]->rows<SignalScore>();
  for (size_t i = 0; i < signals.size(); ++i) {
    stats::Power power;
    Share rows;
    for (const Stats* sample : stats) {
      rows.changed += sample->rows<SignalScore>()[i].rows.changed;
      rows.total += sample->rows<SignalScore>()[i].rows.total;
      power += sample->rows<SignalScore>()[i].power;
      noise.reshaped |= !sample->rows<SignalScore>()[i].same_shape;
    }
    const Noise alone{.worst = power.ratio(), .worst_channel = worst_channel(stats, i)};
    const double lost = share_used(rows.changed, rows.total);
    noise.lost_rows = std::max(noise.lost_rows, lost);
    noise.total += alone.worst + lost * lost;
    noise.worst = std::max(noise.worst, alone.worst);
    noise.worst_channel = std::max(noise.worst_channel, alone.worst_channel);
    if (signals[i].is_side_output) noise.side = std::max(noise.side.value_or(0), alone.guarded());
  }
  return noise;
}

/// The first table has a row for each signal, and each further one has a signal's channels.
Stats SignalMetric::observe(const Observation& seen) const {
  if (seen.task.signals.empty()) return ids_as_signal(seen);
  std::vector<SignalScore> scores;
  std::vector<std::vector<stats::Power>> channels(seen.task.signals.size());
  for (const Signal& signal : seen.task.signals) {
    std::pair sides(seen.matched.reference.at(signal.index), seen.matched.outputs.at(signal.index));
    if (std::ranges::contains(seen.task.ids, signal.index))
      sides = as_matches(sides.first, sides.second);
    scores.push_back(compare_signal(signal, sides.first, sides.second, &channels[scores.size()]));
    SignalScore& score = scores.back();
    score.is_side_output = seen.task.is_side_output(signal);
    score.rows = lost_rows(seen, signal.index);
    if (seen.task.embedding && seen.task.embedding->output == signal.index)
      score.cosine = std::min(score.cosine, pooled_cosine(seen));
  }
  Stats stats;
  stats.add(std::move(scores));
  for (std::vector<stats::Power>& powers : channels) stats.add(std::move(powers));
  return stats;
}

bool SignalMetric::has_converged(StatsList stats) const {
  constexpr double kRelativeError = 0.04;
  for (size_t i = 0; i < stats[0]->rows<SignalScore>().size(); ++i) {
    double sum = 0;
    double squares = 0;
    for (const Stats* sample : stats) {
      const double ratio = sample->rows<SignalScore>()[i].power.ratio();
      sum += ratio;
      squares += ratio * ratio;
    }
    if (squares - sum * sum / static_cast<double>(stats.size()) > std::pow(kRelativeError * sum, 2))
      return false;
  }
  return true;
}

}  // namespace onnxtune::tasks
