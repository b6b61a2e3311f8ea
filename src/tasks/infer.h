#pragma once

#include <functional>

#include "data/model_config.h"
#include "graph/graph.h"
#include "tasks/task.h"

namespace onnxtune::tasks {

/// A model at chance has most likely been given wrongly prepared samples, and no verdict on those
/// means anything. It is only reported where nothing is judged.
enum class AtChance : std::uint8_t { kReported, kRefused };

/// What a dataset knows of its labels as a whole.
struct LabelSet {
  size_t named_classes = 0;  ///< As in ClassIndex.
  std::vector<data::Category> categories;
  bool found_beside = false;  ///< No option named them, so they may be meant for another model.
  AtChance at_chance = AtChance::kRefused;
  bool may_count_background = false;  ///< As a first class, which the reference's scores lack.
};

/// What the user and the model's files say of its outputs.
struct TaskHints {
  TaskOptions options;
  data::ModelConfig config;
  Budget budget;  ///< A limit on answers says that there are some.
};

/// Reads the model's config that the options name.
inline TaskHints task_hints(const TaskOptions& options, const DataOptions& data,
                            Budget budget = {}) {
  return {options, data::read_model_config(data.model_config), std::move(budget)};
}

/// All that a task is inferred from.
struct TaskEvidence {
  Signature signature;
  const graph::Graph* graph = nullptr;  ///< Null unless it is known.
  TaskHints hints;
  Recurrence recurrence;
  Tensors feed;  ///< Of the first sample.
  size_t samples = 0;
  std::function<Tensors(size_t sample)> reference;
  std::function<data::Example(size_t sample)> example = [](size_t) { return data::Example(); };
  LabelSet labels;
  bool expects_equality = false;                          ///< See Task.
  std::function<std::string(const Tensors&)> transcribe;  ///< Likewise, where it is known.

  std::optional<Role> given_role(size_t output) const;
  /// Whether the first sample has that field of truth.
  bool has_truth(std::string_view field) const { return example(0).truth.contains(field); }
};

/// Throws InputError if the model has no output to judge, if an option does not fit it, or if it is
/// at chance on labels that were given for it.
Task infer_task(const TaskEvidence& evidence);

std::optional<Role> given_role(const TaskOptions& options, const ValueInfo& output);

/// Whether an output's or an input's name holds one of these words, in any case.
bool is_named(const ValueInfo& value, std::initializer_list<std::string_view> words);

}  // namespace onnxtune::tasks
