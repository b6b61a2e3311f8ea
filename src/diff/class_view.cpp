#include "diff/class_view.h"

#include <numeric>

#include "tasks/closeness.h"
#include "tasks/score.h"

namespace onnxtune::diffing {
namespace {

/// Without the axes of size 1 at its end, so that the classes of [N, C, 1, 1] are last.
Tensor classes_last(const Tensor& tensor) {
  Shape shape = tensor.shape();
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  return tensor.reshaped(shape);
}

}  // namespace

size_t classes_in(const Tensor& tensor) {
  if (!is_floating(tensor.type()) || tensor.rank() == 0 || tensor.size() == 0) return 0;
  return classes_last(tensor).shape().back();
}

bool holds_probabilities(const Tensor& tensor) {
  const size_t classes = classes_in(tensor);
  if (classes < 2) return false;
  const Tensor floats = convert(tensor, DataType::kFloat);
  for (size_t start = 0; start < floats.size(); start += classes) {
    if (!tasks::is_distribution(floats.values<float>().subspan(start, classes))) return false;
  }
  return true;
}

bool lies_in_unit_range(const Tensor& tensor) {
  return std::ranges::none_of(numbers_of(tensor),
                              [](long double value) { return value < -0.01 || value > 1.01; });
}

Tensor viewed(const Tensor& output, const ClassView& view) {
  const size_t classes = classes_in(output);
  if (!view.changes_values() || classes < 2) return output;
  Tensor tensor = classes_last(output);
  tensor = convert(view.softmax ? tasks::softmax(tensor, -1) : tensor, DataType::kFloat);
  if (view.dropped == Background::kNone) return tensor;
  const bool rescale = view.softmax || view.holds_probabilities;
  std::vector<float> kept;
  for (size_t start = 0; start < tensor.size(); start += classes) {
    const auto row = tensor.values<float>().subspan(
        start + (view.dropped == Background::kFirst ? 1 : 0), classes - 1);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (const float value : row)
      kept.push_back(rescale && total > 0 ? static_cast<float>(value / total) : value);
  }
  Shape shape = tensor.shape();
  --shape.back();
  return {std::move(shape), std::move(kept)};
}

bool has_extra_class(const Tensor& tensor, const Tensor& other) {
  const size_t classes = classes_in(other);
  return classes >= 2 && classes_in(tensor) == classes + 1 && classes_last(tensor).rank() <= 2 &&
         tensor.size() / (classes + 1) == other.size() / classes;
}

}  // namespace onnxtune::diffing
