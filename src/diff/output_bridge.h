#pragma once

#include "diff/class_view.h"
#include "diff/diff_model.h"

namespace onnxtune::diffing {

struct OutputPair {
  size_t first = 0;
  size_t second = 0;
  ClassView first_view;
  ClassView second_view;
  /// Of a side whose codes are turned into floats before anything else.
  std::optional<Quantization> first_scale;
  std::optional<Quantization> second_scale;
};

/// A Softmax or a class that was lost by mistake looks just like a difference between frameworks.
/// So a gate bridges those only where the user asked for it.
enum class Bridging : std::uint8_t { kAssumed, kAskedOnly };

/// Makes the outputs of two models comparable. It changes nothing between a model and itself,
/// where any difference is the engine's.
class OutputBridge {
 public:
  /// The tensors are the models' outputs for one sample. An output whose role is to be ignored is
  /// left out.
  OutputBridge(const DiffModel& first, const Tensors& first_outputs, const DiffModel& second,
               const Tensors& second_outputs, Bridging bridging, const TaskOptions& task = {});

  const std::vector<OutputPair>& pairs() const { return pairs_; }
  /// What it does, and what it cannot compare.
  const std::vector<std::string>& notes() const { return notes_; }

  /// How the second cannot stand in for the first, whatever its values. Each is the end of a
  /// sentence about it.
  const std::vector<std::string>& mismatches() const { return mismatches_; }

  /// One tensor of each side for each pair.
  std::pair<Tensors, Tensors> operator()(const Tensors& first, const Tensors& second) const;

 private:
  std::vector<OutputPair> pairs_;
  std::vector<std::string> notes_;
  std::vector<std::string> mismatches_;
  bool same_model_;
};

}  // namespace onnxtune::diffing
