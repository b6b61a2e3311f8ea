#include "tasks/own_score.h"

#include <cmath>

#include "base/own_arrays.h"

namespace onnxtune {

double OwnScorer::measure(const SampleId& sample, const Tensors& reference,
                          const Tensors& outputs) const {
  return own_.measure({sample.name, sample.index, sample.from_holdout, to_arrays(outputs_, outputs),
                       to_arrays(outputs_, reference)});
}

double OwnScorer::of_reference(const SampleId& sample, const Tensors& reference) const {
  const double value = measure(sample, reference, reference);
  if (std::isfinite(value)) return value;
  throw input_error("{}: the reference's {} is {}; it must be a number for every sample",
                    sample.name, own_.name, value);
}

OwnResult OwnScorer::compare(const SampleId& sample, const Tensors& reference,
                             double reference_score, const Tensors& outputs) const {
  const double value = measure(sample, reference, outputs);
  return {reference_score, std::isfinite(value) ? value : reference_score - own_.span, own_.span};
}

}  // namespace onnxtune
