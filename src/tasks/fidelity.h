#pragma once

#include <optional>

#include "stats/intervals.h"
#include "tasks/score.h"

namespace onnxtune {

/// The SQNR that stands for "no noise at all", since JSON has no infinity.
constexpr double kExactDb = 300;

/// Noise over signal as an SQNR, within +-kExactDb.
double to_db(double noise_ratio);

/// Totals over samples.
struct Tally {
  size_t samples = 0;
  size_t reshaped = 0;  ///< Samples on which an output has another shape.
  size_t answers = 0;
  size_t flips = 0;
  size_t float_correct = 0;
  size_t lost = 0;           ///< Answers that the float model has right and this one has not.
  size_t gained = 0;         ///< The reverse.
  double divergence = 0;     ///< The mean over answers.
  double dissimilarity = 0;  ///< Likewise.
  /// Noise over signal: summed over outputs, of the worst output, and of the worst channel among
  /// those that carry a signal in most samples.
  double total_noise = 0;
  double worst_noise = 0;
  std::optional<double> worst_channel_noise;
  double cosine = 1;  ///< The mean over samples, of the worst output.
  /// guarded_noise() of the outputs other than the class scores, if there are any.
  std::optional<double> other_noise;
  /// The share of the values that changed in the worst output of ids, if there is one.
  std::optional<double> changed_ids;

  /// A pooled figure hides a small channel that is ruined. This is the worst output's noise, or the
  /// worst channel's less 10 dB if that is more.
  double guarded_noise() const {
    return std::max(worst_noise, worst_channel_noise.value_or(0) / 10);
  }
};

Tally tally(const Scores& scores);

/// The caller's own score: the float model's mean, and how far this one's is below it.
struct OwnFidelity {
  double reference = 0;
  Interval drop;
};

/// How much of the caller's own score each sample lost.
std::vector<double> own_drops(const Scores& scores);

/// How close a model is to the float one. Where there are several outputs, each figure and each
/// end of its interval is that of the worst.
struct Fidelity {
  Tally tally;
  /// The same without the near-copies, if there are any. It has no samples if those are all.
  std::optional<Tally> distinct;
  double confidence = 0;
  std::optional<Interval> agreement;      ///< For classifiers.
  std::optional<Interval> accuracy_drop;  ///< For classifiers with labels.
  Interval sqnr;
  Interval cosine;
  std::optional<OwnFidelity> own;
  std::optional<Interval> other_sqnr;    ///< Of the outputs other than the class scores.
  std::optional<Interval> id_agreement;  ///< The share of ids that are unchanged.
};

enum class Labels : std::uint8_t { kAbsent, kPresent };

/// Where there are near-copies, each figure is the worse of those with and without them.
Fidelity measure_fidelity(const Scores& scores, Labels labels, double confidence);

}  // namespace onnxtune
