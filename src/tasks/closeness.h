#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace onnxtune::tasks {

constexpr size_t kWorstShown = 5;

/// Those of RunONNXModel.py. They suit values of about 1.
constexpr double kUsualRtol = 0.05;
constexpr double kUsualAtol = 0.01;

/// One that is not given is the usual one, scaled to the reference as docs/engines.md says.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
};

struct Mismatch {
  Shape position;
  /// Tensors of one element.
  Tensor actual;
  Tensor expected;
  double excess = 0;  ///< The difference over what is allowed; infinite if it is no number.
};

struct Closeness {
  std::string problem;  ///< Why values could not be compared at all, if so.
  size_t values = 0;
  size_t mismatches = 0;
  double largest_difference = 0;  ///< Between finite values.
  std::vector<Mismatch> worst;    ///< A few, the worst first.

  bool passed() const { return problem.empty() && mismatches == 0; }
};

/// Types and shapes must be the same. Numbers match if |actual - expected| <= absolute + relative *
/// |expected|. NaN, an infinity, a bool and a string match only themselves.
Closeness compare_values(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance);

/// Whether a tensor holds fractions, and has several values along that axis, which may count from
/// the end. The softmax of one value is always 1.
bool takes_softmax(const Tensor& tensor, int64_t axis);
/// As float64. No value overflows, infinite ones get the result's limit, and a NaN spreads no
/// further.
Tensor softmax(const Tensor& tensor, int64_t axis);

}  // namespace onnxtune::tasks
