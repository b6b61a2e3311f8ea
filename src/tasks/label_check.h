#pragma once

#include "data/example.h"
#include "exec/warnings.h"
#include "tasks/task.h"

namespace onnxtune::tasks {

struct LabelledSample {
  std::string name;
  std::vector<int64_t> labels;
  std::vector<int64_t> answers;  ///< The reference's.
};

/// The task must have a classifier.
LabelledSample labelled_sample(const Task& task, const data::Example& example,
                               const Tensors& reference);

size_t correct_answers(std::span<const LabelledSample> samples);

/// If there are labels that the task does not use.
void warn_of_labels(const Task& task, exec::Warnings& warnings);

/// A model at chance has most likely been given wrongly prepared samples, and no verdict on those
/// means anything. It is only reported where nothing is judged.
enum class AtChance : std::uint8_t { kReported, kRefused };

/// Makes the task labelled, or says why the labels cannot be those of this model. `named_classes`
/// is as in ClassIndex.
void check_labels(Task& task, std::span<const LabelledSample> samples, size_t named_classes,
                  AtChance at_chance);

}  // namespace onnxtune::tasks
