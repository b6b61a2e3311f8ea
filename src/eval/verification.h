#pragma once

#include "base/value_info.h"
#include "exec/warnings.h"
#include "onnxtune/options.h"
#include "tasks/closeness.h"

namespace onnxtune::eval {

struct SampleMismatch {
  std::string sample;
  tasks::Mismatch mismatch;
};

/// One output, compared in one way, over all samples.
struct OutputCheck {
  size_t output = 0;
  bool after_softmax = false;
  size_t values = 0;
  size_t mismatches = 0;
  size_t failed_samples = 0;
  double largest_difference = 0;
  std::string problem;  ///< Of the first sample whose values could not be compared.
  std::vector<SampleMismatch> worst;
};

/// Compares outputs with their references, sample by sample.
class Verification {
 public:
  Verification(VerifyOptions options, std::span<const ValueInfo> outputs, exec::Warnings& warnings);

  /// Throws InputError if nothing can be compared in the way that was asked for.
  void add(const std::string& sample, const Tensors& actual, const Tensors& expected);

  /// In the order of the outputs.
  std::vector<OutputCheck> checks() const;

 private:
  void record(size_t output, bool after_softmax, const std::string& sample,
              tasks::Closeness closeness);

  VerifyOptions options_;
  std::span<const ValueInfo> outputs_;
  exec::Warnings* warnings_;
  std::map<std::pair<size_t, bool>, OutputCheck> checks_;
};

}  // namespace onnxtune::eval
