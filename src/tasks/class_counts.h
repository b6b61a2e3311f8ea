#pragma once

#include "tasks/set_metric.h"

namespace onnxtune::tasks {

/// How often a sample has one class, and how often each side gave it.
struct ClassCount {
  int64_t number = 0;
  double truth = 0;
  std::array<double, 2> given{};  ///< By Side.
  std::array<double, 2> right{};
  double shared = 0;  ///< Both sides gave it to the same thing.
};

/// Counts the things of one sample: its answers, entities or pixels.
class ClassTally {
 public:
  /// One thing, and whether it has that class by the labels and by each side.
  void add(int64_t number, bool truth, bool reference, bool model, double times = 1);
  /// A thing that has one class for each of the three.
  void add_choice(int64_t truth, int64_t reference, int64_t model, double times = 1);
  /// As the first table.
  Stats stats() const;

 private:
  std::map<int64_t, ClassCount> counts_;
};

/// A metric made of an overlap for each class: F1 or IoU.
class ClassCountMetric : public SetMetric {
 public:
  enum class Overlap : std::uint8_t { kF1, kIou };
  /// Over the classes that the labels or the side have; over all things; or of class 1 alone.
  enum class Average : std::uint8_t { kMacro, kMicro, kBinary };

  ClassCountMetric(const std::string& name, const std::string& label, Overlap overlap)
      : SetMetric(name, label), overlap_(overlap) {}

  std::vector<ClassFigure> by_class(StatsList stats, const Task& task) const override;
  /// More where few samples hold anything that counts, as with a rare positive class.
  std::optional<double> span(StatsList stats) const override;

 protected:
  virtual Average average(StatsList /*stats*/) const { return Average::kMacro; }
  virtual std::string name_of(const Task& task, int64_t number) const {
    return task.class_name(number);
  }
  Figure figure_of(StatsList stats, Side side) const override;
  std::optional<double> likely_loss(StatsList stats) const override;

 private:
  double overlap(double both, double first, double second) const;
  double averaged(std::span<const ClassCount> classes, Side side, Average how) const;

  Overlap overlap_;
};

}  // namespace onnxtune::tasks
