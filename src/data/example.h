#pragma once

#include <map>
#include <span>
#include <string>

#include "base/tensor.h"

namespace onnxtune::data {

/// What is known to be right for an example, by field. A reader fills the fields that its files
/// hold, and a metric reads those that it needs. Text is a tensor of strings.
using Truth = std::map<std::string, Tensor, std::less<>>;

/// The field of a Truth with one int64 class for each row of the example's batch.
constexpr const char* kClassesField = "classes";

/// Empty if there are none.
inline std::span<const int64_t> classes_of(const Truth& truth) {
  const auto found = truth.find(kClassesField);
  return found == truth.end() ? std::span<const int64_t>() : found->second.values<int64_t>();
}

inline Truth class_truth(std::vector<int64_t> classes) {
  if (classes.empty()) return {};
  return {{kClassesField, vector_tensor(std::move(classes))}};
}

/// One sample of a Dataset, but for its inputs, which are read when they are needed.
struct Example {
  std::string name;
  size_t index = 0;           ///< In its source.
  bool from_holdout = false;  ///< That source is DataOptions::holdout_data.
  Truth truth;
  /// Which rows of its batch have no near-copy before them; empty if all.
  std::vector<bool> new_rows;
};

}  // namespace onnxtune::data
