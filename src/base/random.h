#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace onnxtune::inline base {

/// SplitMix64. The standard library's distributions differ between implementations, and a seed
/// must mean the same split everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
  }

  size_t below(size_t limit) { return next() % limit; }
  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

 private:
  uint64_t state_;
};

inline void shuffle(std::vector<size_t>& items, uint64_t seed) {
  Random random(seed);
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.below(i)]);
}

}  // namespace onnxtune::inline base
