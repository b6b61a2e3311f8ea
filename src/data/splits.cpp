#include "data/splits.h"

#include <algorithm>

#include "base/random.h"

namespace onnxtune {
namespace {

// Past these, more samples no longer change the plan, and they narrow the held-out intervals.
constexpr size_t kMaxCalibration = 256;
constexpr size_t kMaxSearch = 1000;

Samples take(Samples& pool, size_t count) {
  const auto first = pool.end() - static_cast<ptrdiff_t>(std::min(count, pool.size()));
  Samples taken(first, pool.end());
  pool.erase(first, pool.end());
  return taken;
}

}  // namespace

Splits split(Splits given, uint64_t seed) {
  for (Samples* samples : {&given.calibration, &given.search, &given.held_out}) {
    shuffle(*samples, seed);
  }
  Samples pool = std::move(given.search);
  Splits splits{.calibration = std::move(given.calibration), .held_out = std::move(given.held_out)};

  if (splits.calibration.empty()) {
    // A fifth; but half of a small set, where ranges would otherwise be guesses.
    const size_t share = std::max(pool.size() / 5, std::min<size_t>(pool.size() / 2, 32));
    splits.calibration = take(pool, std::clamp<size_t>(share, 1, kMaxCalibration));
  }
  if (splits.held_out.empty()) {
    splits.search = take(pool, std::clamp<size_t>(pool.size() * 3 / 8, 1, kMaxSearch));
    splits.held_out = std::move(pool);
  } else {
    splits.search = std::move(pool);
  }
  return splits;
}

}  // namespace onnxtune
