#include "tasks/score.h"
#include "stats/ranking.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <set>

namespace onnxtune {
namespace {

constexpr double kWorstRatio = 1e30;
constexpr float kWorstLogit = 1e4F;

using Row = std::span<const float>;

std::vector<float> log_probabilities(Row row, bool distribution) {
  std::vector<float> logs(row.begin(), row.end());
  if (distribution) {
    for (float& value : logs) value = std::log(std::max(value, 1e-30F));
  }
  const float top = std::ranges::max(logs);
  double total = 0;
  for (const float value : logs) total += std::exp(value - top);
  const auto offset = static_cast<float>(std::log(total));
  for (float& value : logs) value = std::max(value - top - offset, -kWorstLogit);
  return logs;
}

size_t top_class(Row row) { return std::ranges::max_element(row) - row.begin(); }

Answer compare_rows(Row reference, Row actual, std::optional<int64_t> label) {
  const size_t first = top_class(reference);
  Answer answer{.float_class = static_cast<int64_t>(first)};
  answer.float_correct = label == answer.float_class;
  const auto unusable = [](float value) { return std::isnan(value) || value == INFINITY; };
  if (actual.size() != reference.size() || std::ranges::any_of(actual, unusable)) {
    answer.agrees = false;
    answer.divergence = answer.shift = kWorstLogit;
    answer.dissimilarity = 100;
    return answer;
  }
  answer.top_class = static_cast<int64_t>(top_class(actual));
  answer.agrees = answer.top_class == answer.float_class;
  answer.correct = label == answer.top_class;
  answer.dissimilarity = static_cast<float>(dissimilarity(reference, actual));

  const bool distribution = is_distribution(reference);
  const std::vector<float> p = log_probabilities(reference, distribution);
  const std::vector<float> q = log_probabilities(actual, distribution);
  size_t second = first == 0 ? 1 : 0;
  double divergence = 0;
  for (size_t c = 0; c < p.size(); ++c) {
    // The terms beside -shift sum to zero. They make each class's share positive, so that rounding
    // in the normalisation cannot swamp a small divergence.
    const double shift = std::min(double{q[c]} - p[c], 50.0);
    divergence += std::exp(p[c]) * (std::expm1(shift) - shift);
    if (c != first && p[c] > p[second]) second = c;
  }
  answer.divergence = static_cast<float>(divergence);
  answer.margin = p[first] - p[second];
  answer.shift = std::abs(q[first] - q[second] - answer.margin);
  return answer;
}

OutputScore compare_outputs(const Scoring::Output& output, const Tensor& reference,
                            const Tensor& actual) {
  const Row expected = reference.values<float>();
  // Results of another shape, such as another number of boxes, have nothing in common.
  const bool alike = reference.shape() == actual.shape();
  const Row got = actual.values<float>();
  OutputScore result{.same_shape = alike, .channels = std::vector<Power>(output.channels)};
  const bool by_channel = output.channels > 0 && output.channel_axis < reference.rank() &&
                          reference.dim(output.channel_axis) == output.channels;
  size_t run = expected.size();  // Consecutive values in one channel.
  if (by_channel) {
    run = 1;
    for (size_t axis = output.channel_axis + 1; axis < reference.rank(); ++axis) {
      run *= reference.dim(axis);
    }
  }
  double got_power = 0;
  for (size_t start = 0; start < expected.size(); start += run) {
    Power part;
    for (size_t i = start; i < start + run; ++i) {
      const double want = expected[i];
      const double have = alike ? got[i] : 0;
      if (!std::isfinite(want) || !std::isfinite(have)) {
        if (want != have && !(std::isnan(want) && std::isnan(have))) part.noise = INFINITY;
        continue;
      }
      if (want == have && std::abs(want) >= kMaskSize) continue;
      part += {want * want, (have - want) * (have - want)};
      got_power += have * have;
    }
    result.power += part;
    if (by_channel) result.channels[start / run % output.channels] += part;
  }
  const auto [signal, noise] = result.power;
  if (noise > 0) {
    const bool comparable = signal > 0 && got_power > 0 && std::isfinite(noise);
    const double cosine = (signal + got_power - noise) / (2 * std::sqrt(signal * got_power));
    result.cosine = comparable ? std::clamp(cosine, -1.0, 1.0) : 0;
  }
  return result;
}

/// For rows of distinct ids, as TopK gives them: near ties swap places, so only the first place and
/// the set count. Nothing if a row repeats an id, as a map of classes does.
std::optional<double> changed_rankings(std::span<const long double> expected,
                                       std::span<const long double> got, size_t length) {
  double changed = 0;
  for (size_t start = 0; start < expected.size(); start += length) {
    std::set<long double> ids(std::from_range, expected.subspan(start, length));
    if (ids.size() < length) return std::nullopt;
    for (const long double id : got.subspan(start, length)) ids.erase(id);
    changed += static_cast<double>(expected[start] == got[start] ? ids.size() : length);
  }
  return changed / static_cast<double>(expected.size());
}

double changed_share(const Tensor& reference, const Tensor& actual) {
  if (reference.shape() != actual.shape() || reference.type() != actual.type()) return 1;
  if (reference.bytes() == actual.bytes()) return 0;
  const auto share = [](const auto& expected, const auto& got) {
    size_t changed = 0;
    for (size_t i = 0; i < expected.size(); ++i) changed += expected[i] == got[i] ? 0 : 1;
    return static_cast<double>(changed) / static_cast<double>(expected.size());
  };
  if (reference.type() == DataType::kString)
    return share(strings_of(reference), strings_of(actual));
  const std::vector<long double> expected = numbers_of(reference);
  const std::vector<long double> got = numbers_of(actual);
  const size_t length = reference.rank() > 1 ? reference.shape().back() : 1;
  return changed_rankings(expected, got, length).value_or(share(expected, got));
}

}  // namespace

bool holds_ids(const Tensor& output) {
  return output.type() == DataType::kBool || output.type() == DataType::kString ||
         (!is_floating(output.type()) && element_size(output.type()) > 1);
}

void mark_copies(Score& score, const std::vector<bool>& new_rows) {
  score.is_copy = !new_rows.empty() && !std::ranges::contains(new_rows, true);
  for (size_t row = 0; row < new_rows.size() && score.answers.size() == new_rows.size(); ++row)
    score.answers[row].is_copy = !new_rows[row];
}

bool has_copies(const Scores& scores) {
  return std::ranges::any_of(scores, [](const Score& score) {
    return score.is_copy || std::ranges::any_of(score.answers, &Answer::is_copy);
  });
}

Scores without_copies(Scores scores) {
  std::erase_if(scores, std::mem_fn(&Score::is_copy));
  for (Score& score : scores) std::erase_if(score.answers, std::mem_fn(&Answer::is_copy));
  return scores;
}

bool is_distribution(std::span<const float> row) {
  return std::ranges::all_of(row, [](float value) { return value >= 0; }) &&
         std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 2e-3;
}

double Power::ratio() const { return noise == 0 ? 0 : std::min(noise / signal, kWorstRatio); }

Score score(const Scoring& scoring, const Tensors& reference, const Tensors& actual,
            std::span<const int64_t> labels) {
  Score result;
  for (const Scoring::Output& output : scoring.outputs) {
    const Tensor expected = convert(reference.at(output.index), DataType::kFloat);
    const Tensor got = convert(actual.at(output.index), DataType::kFloat);
    result.outputs.push_back(compare_outputs(output, expected, got));
    if (scoring.classifier != output.index) continue;

    result.outputs.back().holds_answers = true;
    const size_t classes = scoring.classes;
    const bool alike = expected.shape() == got.shape();
    for (size_t row = 0; row < expected.size() / classes; ++row) {
      result.answers.push_back(
          compare_rows(expected.values<float>().subspan(row * classes, classes),
                       alike ? got.values<float>().subspan(row * classes, classes) : Row{},
                       row < labels.size() ? std::optional(labels[row]) : std::nullopt));
    }
  }
  for (const size_t output : scoring.ids)
    result.changed_ids.push_back(changed_share(reference.at(output), actual.at(output)));
  return result;
}

}  // namespace onnxtune
