#include "tasks/difference.h"

#include <array>
#include <cmath>

namespace onnxtune::tasks {
namespace {

constexpr float kMaskLevel = -9000;
constexpr size_t kLanes = 8;
constexpr size_t kBlock = 128 * kLanes;

template <typename T>
Difference one_by_one(std::span<const T> reference, std::span<const T> actual) {
  Difference total{.count = static_cast<double>(reference.size())};
  for (size_t i = 0; i < reference.size(); ++i) {
    const double want = reference[i];
    const double have = actual[i];
    if (!std::isfinite(want) || !std::isfinite(have)) {
      total.breaks += want == have || (std::isnan(want) && std::isnan(have)) ? 0 : 1;
      continue;
    }
    const double gap = std::abs(have - want);
    total.sum += gap;
    total.largest = std::max(total.largest, gap);
    total.power += {gap == 0 && want < kMaskLevel ? 0 : want * want, gap * gap};
  }
  return total;
}

/// In lanes, which the compiler turns into vectors. Values that float32 cannot square, and masks,
/// show in the totals, and take the slow way.
Difference of_block(std::span<const float> reference, std::span<const float> actual) {
  if (reference.size() < kBlock) return one_by_one(reference, actual);
  std::array<float, kLanes> sum{};
  std::array<float, kLanes> largest{};
  std::array<float, kLanes> signal{};
  std::array<float, kLanes> noise{};
  for (size_t start = 0; start < kBlock; start += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const float want = reference[start + lane];
      const float gap = std::abs(actual[start + lane] - want);
      sum[lane] += gap;
      largest[lane] = std::max(largest[lane], gap);
      signal[lane] += want * want;
      noise[lane] += gap * gap;
    }
  }
  Difference total;
  for (size_t lane = 0; lane < kLanes; ++lane)
    total += {kBlock / double{kLanes}, sum[lane], largest[lane], {signal[lane], noise[lane]}};
  const bool ordinary = total.power.signal + total.power.noise < kMaskLevel * kMaskLevel &&
                        (total.largest == 0 || total.largest > 1e-15);
  return ordinary ? total : one_by_one(reference, actual);
}

}  // namespace

Difference& Difference::operator+=(const Difference& other) {
  count += other.count;
  sum += other.sum;
  largest = std::max(largest, other.largest);
  power += other.power;
  breaks += other.breaks;
  return *this;
}

double Difference::deviation() const {
  return count == 0 ? 0 : std::sqrt(std::max(0.0, power.noise / count - mean() * mean()));
}

double Difference::ratio() const { return (breaks > 0 ? stats::Power{0, 1} : power).ratio(); }

Difference difference_of(const Tensor& reference, const Tensor& actual) {
  if (reference.shape() != actual.shape()) return {.breaks = 1};
  if (element_size(reference.type()) == 8 || element_size(actual.type()) == 8) {
    return one_by_one(convert(reference, DataType::kDouble).values<double>(),
                      convert(actual, DataType::kDouble).values<double>());
  }
  const Tensor want = convert(reference, DataType::kFloat);
  const Tensor have = convert(actual, DataType::kFloat);
  Difference total;
  for (size_t start = 0; start < want.size(); start += kBlock) {
    const size_t size = std::min(kBlock, want.size() - start);
    total += of_block(want.values<float>().subspan(start, size),
                      have.values<float>().subspan(start, size));
  }
  return total;
}

}  // namespace onnxtune::tasks
