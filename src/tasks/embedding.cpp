#include "tasks/embedding.h"

#include <cmath>
#include <numeric>

#include "base/indices.h"
#include "tasks/set_metric.h"

namespace onnxtune::tasks {
namespace {

using Embedding = std::vector<double>;

/// Of one text's [tokens, width]. An empty mask keeps every token.
Embedding pooled(std::span<const float> tokens, size_t width, std::span<const int64_t> mask,
                 Pooling pooling) {
  Embedding vector;
  for (size_t token = 0; token * width < tokens.size(); ++token) {
    if (!mask.empty() && mask[token] == 0) continue;
    const std::span<const float> own = tokens.subspan(token * width, width);
    if (vector.empty() || pooling == Pooling::kLast) {
      vector.assign(own.begin(), own.end());
    } else if (pooling != Pooling::kCls) {
      // A sum has the cosines of the mean.
      for (size_t i = 0; i < width; ++i)
        vector[i] =
            pooling == Pooling::kMax ? std::max<double>(vector[i], own[i]) : vector[i] + own[i];
    }
  }
  return vector;
}

/// One for each entry of the batch.
std::vector<Embedding> embeddings_in(const EmbeddingHead& head, const data::Example& example,
                                     const Tensors& outputs) {
  const Tensor output = convert(outputs.at(head.output), DataType::kFloat);
  if (output.rank() < 2 || output.size() == 0) return {};
  const size_t size = output.size() / output.dim(0);
  const size_t width = output.rank() == 3 ? output.dim(2) : size;
  std::span<const int64_t> mask = data::field_of<int64_t>(example.truth, data::kTokenMaskField);
  if (output.rank() != 3 || mask.size() * width != output.size()) mask = {};
  std::vector<Embedding> all;
  for (size_t row = 0; row < output.dim(0); ++row) {
    all.push_back(pooled(output.values<float>().subspan(row * size, size), width,
                         mask.empty() ? mask : mask.subspan(row * size / width, size / width),
                         head.pooling));
  }
  return all;
}

double cosine_of(const Embedding& first, const Embedding& second) {
  if (first == second) return 1;
  if (first.size() != second.size()) return 0;
  const auto dot = [](const Embedding& a, const Embedding& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const double cosine = dot(first, second) / std::sqrt(dot(first, first) * dot(second, second));
  return std::isfinite(cosine) ? cosine : 0;
}

struct ScoredPair {
  double truth = 0;
  double reference = 0;
  double value = 0;
};

/// The order of some values, from which their ranks under any weights follow.
class Ranking {
 public:
  explicit Ranking(std::vector<double> values)
      : values_(std::move(values)), order_(indices(values_.size())) {
    std::ranges::sort(order_, {}, [&](size_t i) { return values_[i]; });
  }

  /// Less their mean. Equal values share the mean of their ranks.
  std::vector<double> ranks(std::span<const double> weights) const {
    std::vector<double> ranks(values_.size());
    double before = -std::accumulate(weights.begin(), weights.end(), 0.0) / 2;
    for (size_t start = 0, end = 0; start < order_.size(); start = end) {
      double tied = 0;
      for (; end < order_.size() && values_[order_[end]] == values_[order_[start]]; ++end)
        tied += weights[order_[end]];
      for (size_t i = start; i < end; ++i) ranks[order_[i]] = before + tied / 2;
      before += tied;
    }
    return ranks;
  }

 private:
  std::vector<double> values_;
  std::vector<size_t> order_;
};

/// Spearman's correlation of two figures of the pairs; 0 if one of them is constant.
std::function<double(stats::Weights)> rank_correlation(StatsList stats, double ScoredPair::* first,
                                                       double ScoredPair::* second) {
  std::vector<size_t> samples;
  std::vector<double> xs;
  std::vector<double> ys;
  for (size_t i = 0; i < stats.size(); ++i) {
    for (const ScoredPair& pair : stats[i]->rows<ScoredPair>()) {
      samples.push_back(i);
      xs.push_back(pair.*first);
      ys.push_back(pair.*second);
    }
  }
  return
      [samples, x = Ranking(std::move(xs)), y = Ranking(std::move(ys))](stats::Weights of_samples) {
        std::vector<double> weights;
        for (const size_t sample : samples) weights.push_back(of_samples[sample]);
        const std::vector<double> a = x.ranks(weights);
        const std::vector<double> b = y.ranks(weights);
        const auto moment = [&](const std::vector<double>& p, const std::vector<double>& q) {
          double sum = 0;
          for (size_t i = 0; i < weights.size(); ++i) sum += weights[i] * p[i] * q[i];
          return sum;
        };
        const double spread = std::sqrt(moment(a, a) * moment(b, b));
        return spread > 0 ? moment(a, b) / spread : 0;
      };
}

struct SpearmanDrop : SetMetric {
  SpearmanDrop() : SetMetric("spearman", "Spearman") {}

  bool applies(const Task& task) const override { return task.labelled && task.embedding; }

  Stats observe(const Observation& seen) const override {
    const auto similarity = [&](const Tensors& outputs) {
      return pair_similarity(seen.task.embedding.value_or(EmbeddingHead()), seen.example, outputs)
          .value_or(0);
    };
    std::vector<ScoredPair> pairs;
    for (const double truth : data::field_of<double>(seen.example.truth, data::kSimilarityField))
      pairs.push_back({truth, similarity(seen.reference), similarity(seen.outputs)});
    return Stats().add(std::move(pairs));
  }

  Figure figure_of(StatsList stats, Side side) const override {
    return rank_correlation(stats, &ScoredPair::truth,
                            side == Side::kReference ? &ScoredPair::reference : &ScoredPair::value);
  }

  /// Noise weakens a correlation by its own correlation with what was there before.
  std::optional<double> likely_loss(StatsList stats) const override {
    return 1 - rank_correlation(stats, &ScoredPair::reference,
                                &ScoredPair::value)(std::vector<uint32_t>(stats.size(), 1));
  }

  double least_figure() const override { return -1; }
};

const Metrics::Add<SpearmanDrop> spearman_metric(MetricId::kSpearmanDrop);

}  // namespace

double pooled_cosine(const Observation& seen) {
  const EmbeddingHead head = seen.task.embedding.value_or(EmbeddingHead());
  const std::vector<Embedding> expected = embeddings_in(head, seen.example, seen.reference);
  const std::vector<Embedding> got = embeddings_in(head, seen.example, seen.outputs);
  if (head.is_score || expected.empty()) return 1;
  // The output's own cosine decides whether the same values are not finite on both sides.
  if (seen.task.expects_equality && !all_finite(seen.reference.at(head.output))) return 1;
  double sum = 0;
  for (size_t i = 0; i < std::min(expected.size(), got.size()); ++i)
    sum += cosine_of(expected[i], got[i]);
  return sum / static_cast<double>(expected.size());
}

std::optional<double> pair_similarity(const EmbeddingHead& head, const data::Example& example,
                                      const Tensors& outputs) {
  if (head.is_score) {
    const std::vector<long double> scores = numbers_of(outputs.at(head.output));
    if (scores.size() != 1 || !std::isfinite(scores[0])) return std::nullopt;
    return static_cast<double>(scores[0]);
  }
  const std::vector<Embedding> pair = embeddings_in(head, example, outputs);
  return pair.size() == 2 ? std::optional(cosine_of(pair[0], pair[1])) : std::nullopt;
}

}  // namespace onnxtune::tasks
