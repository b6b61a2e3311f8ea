#include "diff/alignment.h"

#include <cmath>

#include "base/random.h"
#include "diff/layout.h"
#include "diff/operator_groups.h"

namespace onnxtune::diffing {
namespace {

constexpr size_t kSketchSize = 48;
/// How far a pair may lie off the diagonal, beyond what the two lengths make necessary.
constexpr size_t kBand = 300;
constexpr float kTwinDb = 12;
constexpr float kTwinLeadDb = 6;
constexpr size_t kMostTwinTests = 25'000'000;

/// A few of a tensor's values, as a unit vector. Tensors of one size are sampled at the same
/// places.
struct Sketch {
  size_t size = 0;
  std::vector<float> values;

  explicit Sketch(const Tensor& tensor) : size(tensor.size()) {
    const size_t width = element_size(tensor.type());
    if (size == 0 || width == 0) return;
    Random random(size);
    std::string bytes;
    for (size_t i = 0; i < kSketchSize; ++i)
      bytes += tensor.bytes().substr(random.below(size) * width, width);
    const std::vector<long double> picked =
        numbers_of(Tensor(tensor.type(), {kSketchSize}, Bytes::own(std::move(bytes))));
    long double power = 0;
    for (const long double value : picked) power += value * value;
    if (power == 0 || !std::isfinite(power)) return;
    for (const long double value : picked)
      values.push_back(static_cast<float>(value / std::sqrt(power)));
  }

  /// In dB, from 0 for unrelated tensors to 60.
  float closeness(const Sketch& other) const {
    if (size != other.size || values.empty() || other.values.empty()) return 0;
    float noise = 1e-6F;
    for (size_t i = 0; i < kSketchSize; ++i)
      noise += (values[i] - other.values[i]) * (values[i] - other.values[i]);
    return std::max(0.0F, -10 * std::log10(noise));
  }
};

struct Traits {
  size_t step;
  std::string_view op;
  const OperatorGroup* group;
  bool weighted;
  size_t sources;
  Shape shape;
  Sketch values;
  Sketch weight;
};

std::vector<Traits> traits_of(const WatchedModel& model, const Trace& trace) {
  std::vector<Traits> all;
  for (size_t step = 0; step < trace.steps.size(); ++step) {
    const graph::Node& node = model.outline().node_of(step);
    all.push_back({step, base_operator(node), group_of(base_operator(node)), is_weighted(node),
                   model.outline().steps[step].sources.size(), trace.steps[step].shape(),
                   Sketch(trace.steps[step]), Sketch(main_weight(model.weights().of(node)))});
  }
  return all;
}

/// 0 for steps that must not be paired.
float likeness(const Traits& a, const Traits& b) {
  const bool same_op = a.op == b.op;
  const bool fits = a.values.size == b.values.size && can_fit(a.shape, b.shape);
  if (!same_op && !fits) return 0;
  const float values = a.values.closeness(b.values);
  const bool akin = a.group != nullptr && a.group == b.group && a.sources == b.sources;
  if (!same_op && !akin) return values > 30 ? values / 15 : 0;

  float score = (same_op ? 3.0F : 1.0F) + (fits ? 2.0F : 0.0F) + values / 10;
  if (a.sources == b.sources) score += 0.5F;
  if (a.weight.size > 1 && a.weight.size == b.weight.size)
    score += 1 + std::min(a.weight.closeness(b.weight), 20.0F) / 2;
  return a.weighted && same_op ? score + 3 : score;
}

/// Needleman-Wunsch with free gaps, within a band. The last pair comes first.
std::vector<StepPair> best_in_order(std::span<const Traits> first, std::span<const Traits> second) {
  enum class Move : std::uint8_t { kSkipFirst, kSkipSecond, kPair };
  const size_t rows = first.size();
  const size_t columns = second.size();
  const size_t behind = kBand + rows - std::min(rows, columns);
  const size_t ahead = kBand + columns - std::min(rows, columns);
  const auto start = [&](size_t row) { return row - std::min(row, behind); };
  std::vector<std::vector<Move>> moves(rows);
  std::vector<double> above(columns + 1);
  std::vector<double> current(columns + 1);
  for (size_t row = 0; row < rows; ++row) {
    current[start(row)] = above[start(row)];
    for (size_t column = start(row); column < std::min(columns, row + ahead); ++column) {
      const float alike = likeness(first[row], second[column]);
      const double skipping = std::max(above[column + 1], current[column]);
      const bool pairs = alike > 0 && above[column] + alike > skipping;
      current[column + 1] = pairs ? above[column] + alike : skipping;
      const Move skip = above[column + 1] > current[column] ? Move::kSkipFirst : Move::kSkipSecond;
      moves[row].push_back(pairs ? Move::kPair : skip);
    }
    std::swap(above, current);
  }
  std::vector<StepPair> pairs;
  for (size_t row = rows, column = columns; row > 0 && column > 0;) {
    Move move = column <= start(row - 1) ? Move::kSkipFirst : Move::kSkipSecond;
    if (const size_t at = column - 1 - start(row - 1); at < moves[row - 1].size())
      move = moves[row - 1][at];
    if (move == Move::kPair) pairs.push_back({first[row - 1].step, second[column - 1].step});
    row -= move == Move::kSkipSecond ? 0 : 1;
    column -= move == Move::kSkipFirst ? 0 : 1;
  }
  return pairs;
}

/// The one of `others` that is clearly the same step, by its values or its weights.
std::optional<size_t> twin_of(const Traits& step, std::span<const Traits> others) {
  std::optional<size_t> twin;
  float best = 0;
  float second_best = 0;
  for (const Traits& other : others) {
    if (other.op != step.op) continue;
    const float closeness = std::max(step.values.closeness(other.values),
                                     step.weighted ? step.weight.closeness(other.weight) : 0);
    second_best = std::max(second_best, std::min(best, closeness));
    if (closeness > best) twin = other.step;
    best = std::max(best, closeness);
  }
  return best > kTwinDb && best > second_best + kTwinLeadDb ? twin : std::nullopt;
}

/// An in-order alignment cannot pair branches that the two models list in different orders. So this
/// first sorts `second` by where its twins are in `first`. A step with no twin stays with its
/// branch.
void follow_twins(std::span<const Traits> first, std::vector<Traits>& second,
                  const Outline& outline) {
  if (first.size() * second.size() > kMostTwinTests) return;
  std::vector<std::optional<size_t>> twins;
  std::vector<size_t> found;
  for (const Traits& step : second) {
    const std::optional<size_t> twin = twin_of(step, first);
    twins.push_back(twin && twin_of(first[*twin], second) == step.step ? twin : std::nullopt);
    if (twin && twins.back()) found.push_back(*twin);
  }
  if (std::ranges::is_sorted(found)) return;
  std::vector<size_t> places(second.size());
  for (size_t step = second.size(), next = 0; step-- > 0;)
    places[step] = next = twins[step].value_or(next);
  for (size_t step = 0; step < second.size(); ++step) {
    const std::vector<size_t>& sources = outline.steps[step].sources;
    if (twins[step]) continue;
    if (std::ranges::contains(sources, step - 1)) places[step] = 0;
    for (const size_t source : sources) places[step] = std::max(places[step], places[source]);
  }
  std::ranges::stable_sort(second, {}, [&](const Traits& traits) { return places[traits.step]; });
}

}  // namespace

std::vector<StepPair> align_steps(const WatchedModel& first, const Trace& first_trace,
                                  const WatchedModel& second, const Trace& second_trace) {
  const std::vector<Traits> a = traits_of(first, first_trace);
  std::vector<Traits> b = traits_of(second, second_trace);
  follow_twins(a, b, second.outline());
  std::vector<StepPair> pairs = best_in_order(a, b);
  std::ranges::reverse(pairs);
  return pairs;
}

}  // namespace onnxtune::diffing
