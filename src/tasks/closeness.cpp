#include "tasks/closeness.h"

#include <cmath>
#include <numeric>

#include "stats/power.h"

namespace onnxtune::tasks {
namespace {

Shape position_of(size_t index, const Shape& shape) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    position[axis] = static_cast<int64_t>(index % shape[axis]);
  return position;
}

Tensor element_of(const Tensor& tensor, size_t index) {
  const Tensor whole = is_narrow(tensor.type()) ? convert(tensor, DataType::kFloat) : tensor;
  return whole.reshaped({static_cast<int64_t>(whole.size())}).rows(index, 1).detached();
}

/// Of the reference's finite values.
struct Extent {
  long double deviation = 0;
  long double range = 0;
  long double largest = 0;
  /// The median size of those that the other side does not match exactly.
  long double typical = 0;
};

Extent extent_of(std::span<const long double> ours, std::span<const long double> theirs) {
  std::vector<long double> values;
  std::vector<long double> differing;
  for (size_t i = 0; i < theirs.size(); ++i) {
    const bool same = ours[i] == theirs[i];
    if (!std::isfinite(theirs[i]) || (same && std::abs(theirs[i]) >= stats::kMaskSize)) continue;
    values.push_back(theirs[i]);
    if (!same) differing.push_back(std::abs(theirs[i]));
  }
  if (differing.empty()) return {};
  const auto count = static_cast<long double>(values.size());
  const long double mean = std::accumulate(values.begin(), values.end(), 0.0L) / count;
  long double squares = 0;
  for (const long double value : values) squares += (value - mean) * (value - mean);
  const auto [least, most] = std::ranges::minmax(values);
  const auto middle = differing.begin() + std::ssize(differing) / 2;
  std::ranges::nth_element(differing, middle);
  return {std::sqrt(squares / count), most - least, std::max(-least, most), *middle};
}

/// What a value may be off by.
class Allowance {
 public:
  Allowance(const Tolerance& given, DataType type, const Extent& extent)
      : relative_(given.relative.value_or(kUsualRtol)) {
    // What adding in another order does to a value of this type.
    const long double rounding = element_bits(type) >= 32 ? 1e-5 : 4e-3;
    const long double size = extent.range > 0 ? extent.deviation : extent.largest;
    absolute_ = given.absolute.value_or(
        std::max(kUsualAtol * std::min(size, 1.0L), rounding * extent.typical));
    at_zero_ = given.absolute ? 0 : kCancelled;
    if (!given.relative && extent.range > 0) largest_ = extent.range;
    if (has_fractions(type) || element_bits(type) <= 8) return;
    // Wider integers are classes, tokens or indices, and the next one is not nearly right.
    relative_ = given.relative.value_or(0);
    absolute_ = given.absolute.value_or(0);
  }

  long double operator()(long double actual, long double expected) const {
    const long double allowed = absolute_ + relative_ * std::min(std::abs(expected), largest_);
    return actual == 0 || expected == 0 ? std::max(allowed, at_zero_) : allowed;
  }

 private:
  /// What may be left on one side where terms cancel to zero on the other.
  static constexpr long double kCancelled = 1e-6;

  long double at_zero_ = 0;
  long double relative_;
  long double absolute_ = 0;
  /// An offset that all values share must not widen the tolerance until it hides their differences.
  long double largest_ = INFINITY;
};

/// Each pair's excess, which is 0 for a match.
std::vector<double> excesses(const Tensor& actual, const Tensor& expected,
                             const Tolerance& tolerance, double& largest_difference) {
  std::vector<double> excess(actual.size());
  if (actual.type() == DataType::kString) {
    const std::vector<std::string> ours = strings_of(actual);
    const std::vector<std::string> theirs = strings_of(expected);
    for (size_t i = 0; i < excess.size(); ++i) excess[i] = ours[i] == theirs[i] ? 0 : INFINITY;
    return excess;
  }
  const std::vector<long double> ours = numbers_of(actual);
  const std::vector<long double> theirs = numbers_of(expected);
  const Allowance allowance(tolerance, expected.type(), extent_of(ours, theirs));
  for (size_t i = 0; i < excess.size(); ++i) {
    if (actual.type() == DataType::kBool) {
      excess[i] = (ours[i] != 0) == (theirs[i] != 0) ? 0 : INFINITY;
    } else if (std::isfinite(ours[i]) && std::isfinite(theirs[i])) {
      const long double difference = std::abs(ours[i] - theirs[i]);
      const long double allowed = allowance(ours[i], theirs[i]);
      largest_difference = std::max(largest_difference, static_cast<double>(difference));
      if (difference > allowed)
        excess[i] = static_cast<double>(difference / std::max(allowed, 1e-200L));
    } else if (ours[i] != theirs[i] && !(std::isnan(ours[i]) && std::isnan(theirs[i]))) {
      excess[i] = INFINITY;
    }
  }
  return excess;
}

}  // namespace

Closeness compare_values(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  Closeness result{.values = expected.size()};
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    result.problem = text("is {} {}, and the reference is {} {}", to_string(actual.type()),
                          base::to_string(actual.shape()), to_string(expected.type()),
                          base::to_string(expected.shape()));
    return result;
  }
  const std::vector<double> excess =
      excesses(actual, expected, tolerance, result.largest_difference);
  std::vector<std::pair<double, size_t>> ranked;
  for (size_t i = 0; i < excess.size(); ++i) {
    if (excess[i] > 0) ranked.emplace_back(-excess[i], i);
  }
  result.mismatches = ranked.size();
  const auto worst = std::span(ranked).first(std::min(ranked.size(), kWorstShown));
  std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(worst));
  for (const auto& [rank, index] : worst) {
    result.worst.push_back({position_of(index, actual.shape()), element_of(actual, index),
                            element_of(expected, index), -rank});
  }
  return result;
}

bool takes_softmax(const Tensor& tensor, int64_t axis) {
  const auto rank = static_cast<int64_t>(tensor.rank());
  return has_fractions(tensor.type()) && axis >= -rank && axis < rank &&
         tensor.dim((axis + rank) % rank) > 1;
}

Tensor softmax(const Tensor& tensor, int64_t axis) {
  ensure(takes_softmax(tensor, axis), "an axis of the tensor");
  const size_t along = axis < 0 ? axis + tensor.rank() : axis;
  const size_t length = tensor.dim(along);
  size_t stride = 1;
  for (size_t later = along + 1; later < tensor.rank(); ++later) stride *= tensor.dim(later);

  const std::vector<long double> values = numbers_of(tensor);
  std::vector<double> shares(values.size());
  for (size_t line = 0; line * length < values.size(); ++line) {
    const size_t first = line / stride * stride * length + line % stride;
    const size_t end = first + length * stride;
    long double peak = -INFINITY;
    for (size_t i = first; i < end; i += stride) peak = std::max(peak, values[i]);
    double total = 0;
    for (size_t i = first; i < end; i += stride) {
      shares[i] = values[i] == peak ? 1 : static_cast<double>(std::exp(values[i] - peak));
      total += std::isnan(shares[i]) ? 0 : shares[i];
    }
    for (size_t i = first; i < end; i += stride) shares[i] /= total;
  }
  return {tensor.shape(), std::move(shares)};
}

}  // namespace onnxtune::tasks
