#include "eval/verification.h"

#include <ranges>

namespace onnxtune::eval {

Verification::Verification(VerifyOptions options, std::span<const ValueInfo> outputs,
                           exec::Warnings& warnings)
    : options_(std::move(options)), outputs_(outputs), warnings_(&warnings) {}

void Verification::add(const std::string& sample, const Tensors& actual, const Tensors& expected) {
  const tasks::Tolerance tolerance{options_.rtol, options_.atol};
  const int64_t axis = options_.softmax_axis.value_or(0);
  std::vector<std::string> unchecked;
  bool axis_found = false;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!expected[i].defined()) {
      unchecked.push_back(text("'{}'", outputs_[i].name));
      continue;
    }
    const bool by_softmax = options_.softmax_axis && tasks::takes_softmax(expected[i], axis);
    axis_found |= by_softmax;
    tasks::Closeness closeness = tasks::compare_values(actual[i], expected[i], tolerance);
    const bool comparable = closeness.problem.empty();
    if (options_.every_value || !by_softmax || !comparable)
      record(i, false, sample, std::move(closeness));
    if (by_softmax && comparable) {
      record(i, true, sample,
             tasks::compare_values(tasks::softmax(actual[i], axis),
                                   tasks::softmax(expected[i], axis), tolerance));
    }
  }
  if (unchecked.size() == outputs_.size())
    throw input_error("no output is a tensor, so nothing can be verified");
  if (!unchecked.empty())
    warnings_->warn("only tensors are verified, which leaves out " + join_some(unchecked));
  if (options_.softmax_axis && !axis_found)
    throw input_error("@verify-with-softmax: no floating-point output has an axis {} longer than 1",
                      axis);
}

void Verification::record(size_t output, bool after_softmax, const std::string& sample,
                          tasks::Closeness closeness) {
  OutputCheck& check = checks_[{output, after_softmax}];
  check.output = output;
  check.after_softmax = after_softmax;
  check.values += closeness.values;
  check.mismatches += closeness.mismatches;
  check.failed_samples += closeness.passed() ? 0 : 1;
  check.largest_difference = std::max(check.largest_difference, closeness.largest_difference);
  if (check.problem.empty()) check.problem = closeness.problem;
  for (tasks::Mismatch& mismatch : closeness.worst)
    check.worst.push_back({sample, std::move(mismatch)});
  std::ranges::stable_sort(check.worst, std::greater(),
                           [](const SampleMismatch& entry) { return entry.mismatch.excess; });
  check.worst.resize(std::min(check.worst.size(), tasks::kWorstShown));
}

std::vector<OutputCheck> Verification::checks() const {
  return std::ranges::to<std::vector>(std::views::values(checks_));
}

}  // namespace onnxtune::eval
