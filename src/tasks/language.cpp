#include "tasks/language.h"

#include <cmath>

#include "base/random.h"
#include "stats/bootstrap.h"
#include "stats/softmax.h"
#include "tasks/positions.h"
#include "tasks/share_metric.h"

namespace onnxtune::tasks {
namespace {

/// A token of probability p is kept with the chance p times this, and weighted by the inverse. That
/// leaves the KL divergence unbiased, which keeping only the likeliest tokens would not.
constexpr size_t kDraws = 1024;
constexpr size_t kTokenResamples = 999;
/// No token counts as less likely than this, so that one NaN or infinity ruins a score, not a sum.
constexpr double kLeastLogProbability = -100;

// A digest is float32 [rows, 3]. Each position has a head, and then its entries.
struct DigestHead {
  float entries;
  float top;
  float target;  ///< The log-probability of the next token of the text.
};
struct DigestEntry {
  float token;
  float weight;
  float log_probability;
};
constexpr size_t kDigestWidth = 3;

enum TokenTable : std::uint8_t { kChanged, kDivergence, kLikelihood };

/// Sums of the negative log-probabilities of the text's tokens.
struct Likelihood {
  double reference = 0;
  double model = 0;
  double tokens = 0;
};

/// For each position: the next token, or -1 for none; or -2 if the position is padding.
std::vector<int64_t> targets_of(const data::Example& example, size_t positions) {
  std::vector<int64_t> targets(positions, -1);
  const auto ids = example.truth.find(data::kTokenIdsField);
  if (ids == example.truth.end() || ids->second.size() != positions) return targets;
  const std::vector<int64_t> mask = token_mask(example, positions);
  const auto is_token = [&](size_t at) { return mask.empty() || mask[at] != 0; };
  for (size_t at = 0; at < positions; ++at) {
    if (!is_token(at)) {
      targets[at] = -2;
    } else if ((at + 1) % ids->second.dim(1) != 0 && is_token(at + 1)) {
      targets[at] = ids->second.values<int64_t>()[at + 1];
    }
  }
  return targets;
}

float log_probability(std::span<const float> logits, int64_t token, const stats::Softmax& softmax) {
  const double value = token < std::ssize(logits) ? logits[token] - softmax.log_total : NAN;
  return static_cast<float>(value > kLeastLogProbability ? value : kLeastLogProbability);
}

/// The float model is compared with its own digest.
Stats compare_tokens(const Observation& seen) {
  const std::span<const float> digest = seen.reference.front().values<float>();
  const bool is_reference =
      seen.outputs.front().bytes().data() == seen.reference.front().bytes().data();
  const Tensor logits = convert(seen.outputs.front(), DataType::kFloat);
  std::vector<size_t> heads;
  for (size_t at = 0; at < digest.size();
       at += kDigestWidth * (1 + static_cast<size_t>(digest[at])))
    heads.push_back(at);
  const std::vector<int64_t> targets = targets_of(seen.example, heads.size());
  const size_t vocabulary = logits.size() / std::max<size_t>(heads.size(), 1);
  if (!is_reference && (logits.rank() != 3 || logits.dim(2) != vocabulary))
    throw input_error("gives logits of {} for {}", base::to_string(logits.shape()),
                      counted(heads.size(), "token"));

  Share changed;
  Share divergence;
  Likelihood likelihood;
  for (size_t position = 0; position < heads.size(); ++position) {
    if (targets[position] < -1) continue;
    const float* numbers = &digest[heads[position]];
    const DigestHead head{numbers[0], numbers[1], numbers[2]};
    float target = head.target;
    if (!is_reference) {
      const auto row = logits.values<float>().subspan(position * vocabulary, vocabulary);
      const stats::Softmax softmax = stats::softmax_of(row);
      changed.changed += static_cast<float>(softmax.top) == head.top ? 0 : 1;
      if (targets[position] >= 0) target = log_probability(row, targets[position], softmax);
      for (auto left = static_cast<size_t>(head.entries); left > 0; --left) {
        numbers += kDigestWidth;
        const DigestEntry entry{numbers[0], numbers[1], numbers[2]};
        divergence.changed +=
            entry.weight * (entry.log_probability -
                            log_probability(row, static_cast<int64_t>(entry.token), softmax));
      }
    }
    divergence.total = ++changed.total;
    if (targets[position] < 0) continue;
    likelihood = {likelihood.reference - head.target, likelihood.model - target,
                  likelihood.tokens + 1};
  }
  divergence.changed = std::max(divergence.changed, 0.0);
  return Stats().add<Share>({changed}).add<Share>({divergence}).add<Likelihood>({likelihood});
}

template <typename Base>
struct OfTokens : Base {
  using Base::Base;
  bool applies(const Task& task) const override { return task.predicts_tokens; }
  std::string_view statistic() const override { return kTokenStatistic; }
  Stats observe(const Observation& seen) const override { return compare_tokens(seen); }
};

struct TokenAgreement : OfTokens<ShareMetric> {
  TokenAgreement() : OfTokens(agreement_info()) {}
};

double mean_divergence(StatsList stats) {
  const Share sum = pooled_share(stats, kDivergence);
  return share_used(sum.changed, sum.total);
}

struct TokenDivergence : OfTokens<Metric> {
  explicit TokenDivergence(MetricInfo info = divergence_info())
      : OfTokens(std::move(info), {.coverage = Coverage::kAnswers}) {}
  double reduce(StatsList stats) const override { return mean_divergence(stats); }
};

struct TokenKl : TokenDivergence {
  TokenKl() : TokenDivergence(kl_info()) {}

  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    std::vector<double> sums;
    std::vector<double> tokens;
    for (const Stats* sample : stats) {
      sums.push_back(sample->rows<Share>(kDivergence)[0].changed);
      tokens.push_back(sample->rows<Share>(kDivergence)[0].total);
    }
    return stats::ratio_interval(sums, tokens, confidence);
  }
};

/// As a share of the reference's perplexity.
class PerplexityRise : public OfTokens<Metric> {
 public:
  PerplexityRise()
      : OfTokens({.name = "perplexity_drop",
                  .label = "perplexity rise",
                  .unit = Unit::kShare,
                  .better = Better::kLower,
                  .drop_in = "perplexity",
                  .own_unit = Unit::kNumber},
                 {.coverage = Coverage::kAnswers}) {}

  bool applies(const Task& task) const override { return task.continues_text; }
  const Metric& for_limit(const Task& task, const std::string& model) const override {
    if (applies(task)) return *this;
    throw input_error(
        "{}: @max-drop perplexity is for `tune` of a causal language model, on running text",
        model);
  }

  double reduce(StatsList stats) const override { return resampled(stats, rise, 0).estimate(); }
  std::optional<stats::Interval> interval(StatsList stats, double confidence) const override {
    return resampled(stats, rise, kTokenResamples).interval(confidence);
  }
  std::map<std::string, double> details(StatsList stats) const override {
    const double own = resampled(stats, perplexity, 0).estimate();
    return {{"perplexity", own}, {"reference_perplexity", own / (1 + reduce(stats))}};
  }
  std::optional<stats::Interval> own_figure(StatsList stats, double confidence) const override {
    return resampled(stats, perplexity, kTokenResamples).interval(confidence);
  }

  /// The rise is about the KL divergence, which a few texts show far better.
  double forecast(StatsList stats, const Outlook& outlook) const override {
    const stats::Bootstrap seen = resampled(stats, rise, 49);
    const double luck = seen.standard_error() * std::sqrt(static_cast<double>(stats.size()) /
                                                          static_cast<double>(outlook.held_out));
    const double expected =
        std::max(seen.estimate(), (seen.estimate() + mean_divergence(stats)) / 2);
    return share_used(expected + (outlook.confidence ? 3 : 1) * luck, outlook.limit);
  }

 private:
  static double perplexity(const Likelihood& sum) {
    return std::exp(sum.model / std::max(sum.tokens, 1.0));
  }
  static double rise(const Likelihood& sum) {
    return std::expm1((sum.model - sum.reference) / std::max(sum.tokens, 1.0));
  }

  static stats::Bootstrap resampled(StatsList stats, double (*figure)(const Likelihood&),
                                    size_t resamples) {
    return {stats.size(), resamples, [&](stats::Weights weights) {
              Likelihood sum;
              for (size_t i = 0; i < stats.size(); ++i) {
                const Likelihood& own = stats[i]->rows<Likelihood>(kLikelihood)[0];
                sum.reference += weights[i] * own.reference;
                sum.model += weights[i] * own.model;
                sum.tokens += weights[i] * own.tokens;
              }
              return figure(sum);
            }};
  }
};

const Metrics::Add<TokenAgreement> token_agreement_metric(MetricId::kTokenAgreement);
const Metrics::Add<TokenDivergence> token_divergence_metric(MetricId::kTokenDivergence);
const Metrics::Add<TokenKl> token_kl_metric(MetricId::kTokenKl);
const Metrics::Add<PerplexityRise> perplexity_metric(MetricId::kPerplexityRise);

}  // namespace

Task language_task(bool has_targets, const DecodeTokens& decode) {
  Task task{.outputs = {{"logits", DataType::kFloat}},
            .roles = {Role::kTokens},
            .predicts_tokens = true,
            .continues_text = has_targets};
  if (!has_targets && decode) {
    task.transcribe = [decode](const Tensors& outputs) {
      return decode(outputs.at(1).values<int64_t>());
    };
  }
  return task;
}

Tensor logits_digest(const Tensor& logits, const data::Example& example) {
  if (logits.rank() != 3 || !is_floating(logits.type()) || logits.size() == 0)
    throw input_error("gives {}, and not the logits of each token",
                      base::to_string(logits.shape()));
  const Tensor floats = convert(logits, DataType::kFloat);
  const size_t vocabulary = logits.dim(2);
  const std::vector<int64_t> targets = targets_of(example, logits.size() / vocabulary);
  Random random(example.index);
  std::vector<float> weights(vocabulary);
  std::vector<float> digest;
  for (size_t position = 0; position < targets.size(); ++position) {
    const auto row = floats.values<float>().subspan(position * vocabulary, vocabulary);
    const stats::Softmax softmax = stats::softmax_of(row, weights);
    if (!std::isfinite(softmax.log_total))
      throw input_error("the float model's logits are not finite");
    const size_t head = digest.size();
    digest.insert(digest.end(),
                  {0, static_cast<float>(softmax.top),
                   log_probability(row, std::max<int64_t>(targets[position], 0), softmax)});
    // Systematic sampling: a token is drawn each time that the chances add up to one more.
    const double draws = vocabulary > kDraws ? double{kDraws} : 1e30;
    const double per_weight = std::exp(row[softmax.top] - softmax.log_total);
    double due = static_cast<double>(random.below(1U << 20U)) / (1U << 20U);
    const float* weight = weights.data();
    for (size_t token = 0; token < vocabulary; ++token) {
      const double probability = weight[token] * per_weight;
      const double chance = probability * draws;
      if (chance < 1) {
        due += chance;
        if (due < 1) continue;
        due -= 1;
      }
      digest.insert(digest.end(), {static_cast<float>(token),
                                   static_cast<float>(std::max(probability, 1 / draws)),
                                   log_probability(row, static_cast<int64_t>(token), softmax)});
      ++digest[head];
    }
  }
  Shape shape{static_cast<int64_t>(digest.size() / kDigestWidth), kDigestWidth};
  return {std::move(shape), std::move(digest)};
}

double noise_of_tokens(const Stats& stats) { return mean_divergence(std::array{&stats}) / 10; }

}  // namespace onnxtune::tasks
