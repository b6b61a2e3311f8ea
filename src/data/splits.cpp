#include "data/splits.h"

#include <algorithm>
#include <utility>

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

/// A fifth; but half of a small set, where ranges would otherwise be guesses.
size_t calibration_share(size_t samples) {
  const size_t share = std::max(samples / 5, std::min<size_t>(samples / 2, 32));
  return std::clamp<size_t>(share, 1, kMaxCalibration);
}

/// Takes out of `samples` those that have no new row.
Samples take_copies(Samples& samples, const RowGroups& groups, std::unordered_set<size_t>& seen) {
  Samples copies;
  for (const size_t sample : std::exchange(samples, {}))
    (std::ranges::contains(new_rows(groups[sample], seen), true) ? samples : copies)
        .push_back(sample);
  return copies;
}

}  // namespace

Splits split(Splits given, uint64_t seed) {
  for (Samples* samples : {&given.calibration, &given.search, &given.held_out}) {
    shuffle(*samples, seed);
  }
  Samples pool = std::move(given.search);
  Splits splits{.calibration = std::move(given.calibration), .held_out = std::move(given.held_out)};

  if (splits.calibration.empty()) splits.calibration = take(pool, calibration_share(pool.size()));
  if (splits.held_out.empty()) {
    splits.search = take(pool, std::clamp<size_t>(pool.size() * 3 / 8, 1, kMaxSearch));
    splits.held_out = std::move(pool);
  } else {
    splits.search = std::move(pool);
  }
  return splits;
}

DistinctSplits split_groups(Splits given, const RowGroups& groups, uint64_t seed) {
  const bool own_calibration = !given.calibration.empty();
  const size_t room =
      own_calibration ? given.calibration.size() : calibration_share(given.search.size());
  std::unordered_set<size_t> seen;
  DistinctSplits result{.near_copies = take_copies(given.held_out, groups, seen)};
  const Samples of_calibration = take_copies(given.calibration, groups, seen);
  const Samples of_pool = take_copies(given.search, groups, seen);
  result.near_copies.append_range(of_calibration);
  result.near_copies.append_range(of_pool);
  Splits& splits = result.splits = split(std::move(given), seed);

  seen.clear();
  for (const size_t sample : splits.calibration) seen.insert_range(groups[sample]);
  Samples spares = own_calibration ? of_calibration : of_pool;
  shuffle(spares, seed);
  const auto calibrates = [&](size_t group) { return seen.contains(group); };
  for (const size_t sample : spares) {
    if (splits.calibration.size() < room && std::ranges::all_of(groups[sample], calibrates))
      splits.calibration.push_back(sample);
  }

  // Batches may still share some of their rows.
  for (Samples* samples : {&splits.search, &splits.held_out}) {
    for (const size_t sample : std::exchange(*samples, {})) {
      std::vector<bool> counted = new_rows(groups[sample], seen);
      const size_t repeated = std::ranges::count(counted, false);
      (repeated < counted.size() ? *samples : result.near_copies).push_back(sample);
      if (repeated == 0 || repeated == counted.size()) continue;
      result.uncounted_rows += repeated;
      result.counted_rows[sample] = std::move(counted);
    }
  }
  return result;
}

}  // namespace onnxtune
