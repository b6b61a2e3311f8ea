#include "tasks/class_counts.h"

#include <ranges>

#include "tasks/flips.h"

namespace onnxtune::tasks {
namespace {

/// By the number of the class. Negative ones stand for no class.
std::vector<ClassCount> summed_counts(StatsList stats, stats::Weights weights = {}) {
  std::vector<ClassCount> sums;
  for (size_t i = 0; i < stats.size(); ++i) {
    const double weight = weights.empty() ? 1 : weights[i];
    for (const ClassCount& count : stats[i]->rows<ClassCount>()) {
      if (weight == 0 || count.number < 0) continue;
      if (count.number >= std::ssize(sums)) sums.resize(count.number + 1);
      ClassCount& sum = sums[count.number];
      sum.number = count.number;
      sum.truth += weight * count.truth;
      sum.shared += weight * count.shared;
      for (const size_t side : {0, 1}) {
        sum.given.at(side) += weight * count.given.at(side);
        sum.right.at(side) += weight * count.right.at(side);
      }
    }
  }
  return sums;
}

}  // namespace

void ClassTally::add(int64_t number, bool truth, bool reference, bool model, double times) {
  ClassCount& count = counts_[number];
  const auto counted = [&](bool holds) { return holds ? times : 0; };
  count.number = number;
  count.truth += counted(truth);
  count.given[0] += counted(reference);
  count.given[1] += counted(model);
  count.right[0] += counted(truth && reference);
  count.right[1] += counted(truth && model);
  count.shared += counted(reference && model);
}

void ClassTally::add_choice(int64_t truth, int64_t reference, int64_t model, double times) {
  for (const int64_t number : std::set{truth, reference, model})
    add(number, number == truth, number == reference, number == model, times);
}

Stats ClassTally::stats() const {
  return Stats().add(std::vector<ClassCount>(std::from_range, std::views::values(counts_)));
}

double ClassCountMetric::overlap(double both, double first, double second) const {
  if (both == 0) return 0;
  return overlap_ == Overlap::kF1 ? 2 * both / (first + second) : both / (first + second - both);
}

double ClassCountMetric::averaged(std::span<const ClassCount> classes, Side side,
                                  Average how) const {
  const size_t own = std::to_underlying(side);
  double sum = 0;
  double present = 0;
  ClassCount all;
  for (const ClassCount& count : classes) {
    if (count.truth + count.given.at(own) == 0 || (how == Average::kBinary && count.number != 1))
      continue;
    sum += overlap(count.right.at(own), count.truth, count.given.at(own));
    ++present;
    all.truth += count.truth;
    all.given[0] += count.given.at(own);
    all.right[0] += count.right.at(own);
  }
  return how == Average::kMicro ? overlap(all.right[0], all.truth, all.given[0])
                                : sum / std::max(present, 1.0);
}

SetMetric::Figure ClassCountMetric::figure_of(StatsList stats, Side side) const {
  return [this, stats, side, how = average(stats)](stats::Weights weights) {
    return averaged(summed_counts(stats, weights), side, how);
  };
}

/// It follows the same figure with the reference's answers for the labels.
std::optional<double> ClassCountMetric::likely_loss(StatsList stats) const {
  std::vector<ClassCount> counts = summed_counts(stats);
  if (std::ranges::all_of(counts, [](const ClassCount& count) { return count.given[0] == 0; }))
    return std::nullopt;
  for (ClassCount& count : counts) {
    count.truth = count.given[0];
    count.right[1] = count.shared;
  }
  return 2 * kNetLossPerFlip * (1 - averaged(counts, Side::kModel, average(stats)));
}

std::optional<double> ClassCountMetric::span(StatsList stats) const {
  const Average how = average(stats);
  const auto counts = [&](const ClassCount& count) {
    return count.truth > 0 && (how != Average::kBinary || count.number == 1);
  };
  const auto any = static_cast<double>(std::ranges::count_if(stats, [&](const Stats* sample) {
    return std::ranges::any_of(sample->rows<ClassCount>(), counts);
  }));
  const auto samples = static_cast<double>(stats.size());
  // A lost answer costs F1 half of what it costs recall.
  const double weight = samples / std::max(any, 1.0) * (overlap_ == Overlap::kF1 ? 0.5 : 1);
  return std::max(1.0, weight) *
         (overlap_ == Overlap::kF1 ? 1 : plain_figure(stats, Side::kReference));
}

std::vector<ClassFigure> ClassCountMetric::by_class(StatsList stats, const Task& task) const {
  std::vector<ClassFigure> classes;
  for (const ClassCount& count : summed_counts(stats)) {
    if (count.truth == 0) continue;
    classes.push_back({name_of(task, count.number), static_cast<size_t>(count.truth),
                       overlap(count.right[0], count.truth, count.given[0]),
                       overlap(count.right[1], count.truth, count.given[1])});
  }
  return classes;
}

}  // namespace onnxtune::tasks
