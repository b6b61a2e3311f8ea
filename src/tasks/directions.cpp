#include "tasks/directions.h"

#include <cmath>

#include "base/indices.h"
#include "base/random.h"
#include "stats/power.h"

namespace onnxtune::tasks {
namespace {

double random_sign(Random& random) { return random.below(2) == 0 ? 1 : -1; }

bool are_floats(std::span<const Tensors> references, size_t output) {
  return std::ranges::all_of(
      references, [&](const Tensors& own) { return own.at(output).type() == DataType::kFloat; });
}

/// Its covariance is the Fisher information of the logits. Each class in turn is told from the less
/// likely ones, so that no sample's closest call drops out by chance.
std::vector<double> fisher_direction(std::span<const double> chances, Random& random) {
  std::vector<size_t> order = indices(chances.size());
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return chances[i]; });
  std::vector<double> rest(order.size() + 1);
  for (size_t k = order.size(); k-- > 0;) rest[k] = rest[k + 1] + chances[order[k]];
  std::vector<double> direction(order.size());
  double against = 0;
  for (size_t k = 0; k < order.size(); ++k) {
    const double own = random_sign(random) * std::sqrt(chances[order[k]] * rest[k + 1] / rest[k]);
    direction[order[k]] = own - against * chances[order[k]];
    if (k + 1 < order.size()) against += own / rest[k + 1];
  }
  return direction;
}

std::vector<double> row_direction(std::span<const float> row, const Classifier& classifier,
                                  Random& random) {
  constexpr double kLeastChance = 1e-20;
  std::vector<double> values(row.begin(), row.end());
  if (classifier.multi_label) {
    for (double& value : values) {
      const double chance = classifier.gives_probabilities ? value : 1 / (1 + std::exp(-value));
      const double deviation = std::sqrt(std::max(chance * (1 - chance), 1e-7));
      value = random_sign(random) * (classifier.gives_probabilities ? 1 / deviation : deviation);
    }
    return values;
  }
  const bool are_chances = is_distribution(row);
  const double top = std::ranges::max(values);
  for (double& value : values)
    value = std::max(are_chances ? value : std::exp(value - top), kLeastChance);
  const double total = std::ranges::fold_left(values, 0.0, std::plus());
  for (double& value : values) value /= total;
  std::vector<double> direction = fisher_direction(values, random);
  for (size_t i = 0; are_chances && i < values.size(); ++i) direction[i] /= values[i];
  return direction;
}

bool carries_signal(float value) { return std::abs(value) < stats::kMaskSize; }

/// The channel of each of a signal's values; all 0 if it has none.
auto channels_of(const Signal& signal, const Tensor& output) {
  const bool is_split = signal.channels > 0 && signal.channel_axis < output.rank() &&
                        output.dim(signal.channel_axis) == signal.channels;
  size_t run = 1;
  for (size_t axis = signal.channel_axis + 1; axis < output.rank(); ++axis) run *= output.dim(axis);
  return [run, count = is_split ? signal.channels : 1](size_t at) { return at / run % count; };
}

}  // namespace

std::vector<Tensors> divergence_directions(const Task& task, std::span<const Tensors> references) {
  const size_t output = task.classifier.output.value_or(0);
  const size_t classes = task.classifier.classes;
  if (!are_floats(references, output)) return {};
  double answers = 0;
  for (const Tensors& own : references)
    answers += static_cast<double>(own[output].size()) / static_cast<double>(classes);
  std::vector<Tensors> directions;
  Random random(0);
  for (const Tensors& own : references) {
    const std::span<const float> scores = own[output].values<float>();
    std::vector<float> values(scores.size());
    for (size_t at = 0; at + classes <= scores.size();) {
      for (const double value : row_direction(scores.subspan(at, classes), task.classifier, random))
        values[at++] = static_cast<float>(value / std::sqrt(2 * answers));
    }
    directions.emplace_back(own.size())[output] = Tensor(own[output].shape(), std::move(values));
  }
  return directions;
}

std::vector<Tensors> noise_directions(const Task& task, std::span<const Tensors> references) {
  constexpr double kGuard = 10;
  std::vector directions(references.size(), Tensors(references.front().size()));
  Random random(0);
  for (const Signal& signal : task.signals) {
    if (signal.element || !are_floats(references, signal.index) ||
        std::ranges::contains(task.ids, signal.index))
      return {};
    std::vector<double> powers(std::max<size_t>(signal.channels, 1));
    for (const Tensors& own : references) {
      const auto channel = channels_of(signal, own[signal.index]);
      for (size_t at = 0; const double value : own[signal.index].values<float>())
        powers[channel(at++)] += carries_signal(static_cast<float>(value)) ? value * value : 0;
    }
    const double total = std::max(std::ranges::fold_left(powers, 0.0, std::plus()), 1e-30);
    const auto is_weak = [&](double power) {
      return power > 0 && power * kGuard * static_cast<double>(powers.size()) < total;
    };
    // The mean of the weak channels stands for the worst.
    const auto weak = static_cast<double>(std::ranges::count_if(powers, is_weak));
    std::vector<double> weights;
    for (const double power : powers)
      weights.push_back(std::sqrt(1 / total + (is_weak(power) ? 1 / (kGuard * weak * power) : 0)));
    for (size_t sample = 0; sample < references.size(); ++sample) {
      const Tensor& output = references[sample][signal.index];
      const auto channel = channels_of(signal, output);
      std::vector<float> values;
      for (const float value : output.values<float>()) {
        const double weight = carries_signal(value) ? weights[channel(values.size())] : 0;
        values.push_back(static_cast<float>(random_sign(random) * weight));
      }
      directions[sample][signal.index] = Tensor(output.shape(), std::move(values));
    }
  }
  return task.signals.empty() ? std::vector<Tensors>() : directions;
}

}  // namespace onnxtune::tasks
