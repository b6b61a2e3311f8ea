#pragma once

#include "base/value_info.h"
#include "onnxtune/samples.h"
#include "tasks/score.h"

namespace onnxtune {

/// See SampleOutputs.
struct SampleId {
  std::string_view name;
  size_t index = 0;
  bool from_holdout = false;
};

/// Calls the caller's own score.
class OwnScorer {
 public:
  OwnScorer(OwnScore own, std::vector<ValueInfo> outputs)
      : own_(std::move(own)), outputs_(std::move(outputs)) {}

  /// Throws InputError unless it is a finite number.
  double of_reference(const SampleId& sample, const Tensors& reference) const;
  /// Outputs whose score is no finite number lose the whole span.
  OwnResult compare(const SampleId& sample, const Tensors& reference, double reference_score,
                    const Tensors& outputs) const;
  OwnResult unchanged(double reference_score) const {
    return {reference_score, reference_score, own_.span};
  }

 private:
  double measure(const SampleId& sample, const Tensors& reference, const Tensors& outputs) const;

  OwnScore own_;
  std::vector<ValueInfo> outputs_;
};

}  // namespace onnxtune
