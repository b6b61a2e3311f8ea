#pragma once

#include "diff/contender.h"

namespace onnxtune {

/// What is done to an output's last axis before it is compared.
struct ClassView {
  bool softmax = false;
  Background dropped = Background::kNone;

  bool changes_values() const { return softmax || dropped != Background::kNone; }
};

struct OutputPair {
  size_t first = 0;
  size_t second = 0;
  ClassView first_view;
  ClassView second_view;
  /// Both hold integers of over 8 bits, truth values or text, which are only equal or not.
  bool holds_ids = false;
};

/// Makes the outputs of two models comparable. It changes nothing between a model and itself,
/// where any difference is the engine's.
class OutputBridge {
 public:
  /// The tensors are the models' outputs for one sample.
  OutputBridge(const Contender& first, const Tensors& first_outputs, const Contender& second,
               const Tensors& second_outputs);

  const std::vector<OutputPair>& pairs() const { return pairs_; }
  /// What it does, and what it cannot compare.
  const std::vector<std::string>& notes() const { return notes_; }

  /// The outputs of the first that the second lacks, unless the user chose which to compare.
  const std::vector<std::string>& missing() const { return missing_; }

  /// One tensor of each side for each pair. Ids become ones, and zeros where the second differs.
  std::pair<Tensors, Tensors> operator()(const Tensors& first, const Tensors& second) const;

 private:
  std::vector<OutputPair> pairs_;
  std::vector<std::string> notes_;
  std::vector<std::string> missing_;
  bool same_model_;
};

}  // namespace onnxtune
