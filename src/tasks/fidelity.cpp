#include "tasks/fidelity.h"

#include <cmath>

namespace onnxtune {
namespace {

std::optional<double> worst_channel(const Scores& scores, size_t output) {
  std::optional<double> worst;
  for (size_t channel = 0; channel < scores[0].outputs[output].channels.size(); ++channel) {
    Power total;
    size_t active = 0;
    for (const Score& score : scores) {
      const Power& power = score.outputs[output].channels[channel];
      total += power;
      if (power.signal > 0) ++active;
    }
    if (active * 2 > scores.size()) worst = std::max(worst.value_or(0), total.ratio());
  }
  return worst;
}

void keep_worse(Interval& worst, const Interval& other) {
  worst = {std::min(worst.estimate, other.estimate), std::min(worst.low, other.low),
           std::min(worst.high, other.high)};
}

/// A sample counts as one trial, however many ids it has, since they change together.
Interval unchanged_ids(double changed_share, size_t samples, double confidence) {
  const double unchanged = (1 - changed_share) * static_cast<double>(samples);
  const auto bounds = [&](double whole) {
    return proportion_interval(static_cast<size_t>(whole), samples, confidence);
  };
  return {1 - changed_share, bounds(std::floor(unchanged + 1e-9)).low,
          bounds(std::ceil(std::max(unchanged - 1e-9, 0.0))).high};
}

}  // namespace

double to_db(double noise_ratio) {
  return std::clamp(-10 * std::log10(noise_ratio), -kExactDb, kExactDb);
}

Tally tally(const Scores& scores) {
  ensure(!scores.empty(), "at least one score");
  Tally total{.samples = scores.size()};
  for (const Score& score : scores) {
    total.reshaped += std::ranges::all_of(score.outputs, &OutputScore::same_shape) ? 0 : 1;
    for (const Answer& answer : score.answers) {
      ++total.answers;
      total.flips += answer.agrees ? 0 : 1;
      total.float_correct += answer.float_correct ? 1 : 0;
      total.lost += answer.float_correct && !answer.correct ? 1 : 0;
      total.gained += !answer.float_correct && answer.correct ? 1 : 0;
      total.divergence += answer.divergence;
      total.dissimilarity += answer.dissimilarity;
    }
  }
  const auto answers = static_cast<double>(std::max<size_t>(total.answers, 1));
  total.divergence /= answers;
  total.dissimilarity /= answers;

  for (size_t output = 0; output < scores[0].outputs.size(); ++output) {
    Power power;
    double cosine = 0;
    for (const Score& score : scores) {
      power += score.outputs[output].power;
      cosine += score.outputs[output].cosine;
    }
    total.total_noise += power.ratio();
    total.worst_noise = std::max(total.worst_noise, power.ratio());
    const std::optional<double> channel = worst_channel(scores, output);
    total.worst_channel_noise = std::max(total.worst_channel_noise, channel);
    if (!scores[0].outputs[output].holds_answers) {
      const Tally alone{.worst_noise = power.ratio(), .worst_channel_noise = channel};
      total.other_noise = std::max(total.other_noise.value_or(0), alone.guarded_noise());
    }
    total.cosine = std::min(total.cosine, cosine / static_cast<double>(scores.size()));
  }
  for (size_t output = 0; output < scores[0].changed_ids.size(); ++output) {
    double changed = 0;
    for (const Score& score : scores) changed += score.changed_ids[output];
    total.changed_ids =
        std::max(total.changed_ids.value_or(0), changed / static_cast<double>(scores.size()));
  }
  return total;
}

std::vector<double> own_drops(const Scores& scores) {
  std::vector<double> drops;
  for (const Score& score : scores) {
    if (score.own) drops.push_back(score.own->reference - score.own->value);
  }
  return drops;
}

namespace {

Fidelity as_independent(const Scores& scores, Labels labels, double confidence) {
  Fidelity fidelity{.tally = tally(scores),
                    .confidence = confidence,
                    .sqnr = {kExactDb, kExactDb, kExactDb},
                    .cosine = {1, 1, 1}};
  const Tally& total = fidelity.tally;
  if (total.answers > 0) {
    fidelity.agreement =
        proportion_interval(total.answers - total.flips, total.answers, confidence);
    if (labels == Labels::kPresent) {
      fidelity.accuracy_drop = paired_interval(total.lost, total.gained, total.answers, confidence);
    }
  }
  if (const std::optional<OwnResult>& first = scores[0].own) {
    double sum = 0;
    for (const Score& score : scores) sum += score.own.value_or(OwnResult()).reference;
    fidelity.own = {sum / static_cast<double>(scores.size()),
                    bounded_mean_interval(own_drops(scores), first->span, confidence)};
  }
  if (total.changed_ids)
    fidelity.id_agreement = unchanged_ids(*total.changed_ids, total.samples, confidence);
  const std::vector<double> ones(scores.size(), 1);
  for (size_t output = 0; output < scores[0].outputs.size(); ++output) {
    std::vector<double> signal;
    std::vector<double> noise;
    std::vector<double> distance;
    for (const Score& score : scores) {
      signal.push_back(score.outputs[output].power.signal);
      noise.push_back(score.outputs[output].power.noise);
      distance.push_back(1 - score.outputs[output].cosine);
    }
    const Interval ratio = ratio_interval(noise, signal, confidence);
    const Interval sqnr{to_db(ratio.estimate), to_db(ratio.high), to_db(ratio.low)};
    keep_worse(fidelity.sqnr, sqnr);
    if (!scores[0].outputs[output].holds_answers) {
      Interval worst = fidelity.other_sqnr.value_or(sqnr);
      keep_worse(worst, sqnr);
      fidelity.other_sqnr = worst;
    }
    const Interval gap = ratio_interval(distance, ones, confidence);
    keep_worse(fidelity.cosine, {1 - gap.estimate, std::max(-1.0, 1 - gap.high), 1 - gap.low});
  }
  return fidelity;
}

/// For a figure where less is better.
void keep_larger(Interval& worst, const Interval& other) {
  worst = {std::max(worst.estimate, other.estimate), std::min(worst.low, other.low),
           std::max(worst.high, other.high)};
}

}  // namespace

Fidelity measure_fidelity(const Scores& scores, Labels labels, double confidence) {
  Fidelity all = as_independent(scores, labels, confidence);
  if (!has_copies(scores)) return all;
  const Scores distinct = without_copies(scores);
  all.distinct = Tally();
  if (distinct.empty()) return all;
  const Fidelity few = as_independent(distinct, labels, confidence);
  all.distinct = few.tally;
  keep_worse(all.sqnr, few.sqnr);
  keep_worse(all.cosine, few.cosine);
  if (all.agreement && few.agreement) keep_worse(*all.agreement, *few.agreement);
  if (all.other_sqnr && few.other_sqnr) keep_worse(*all.other_sqnr, *few.other_sqnr);
  if (all.id_agreement && few.id_agreement) keep_worse(*all.id_agreement, *few.id_agreement);
  if (all.accuracy_drop && few.accuracy_drop) keep_larger(*all.accuracy_drop, *few.accuracy_drop);
  if (all.own && few.own) keep_larger(all.own->drop, few.own->drop);
  return all;
}

}  // namespace onnxtune
