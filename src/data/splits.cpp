#include "data/splits.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "base/random.h"

namespace onnxtune::data {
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

size_t search_share(size_t samples) { return std::clamp<size_t>(samples * 3 / 8, 1, kMaxSearch); }

/// Takes out of `samples` those that have no new row.
Samples take_copies(Samples& samples, const RowGroups& groups, std::unordered_set<size_t>& seen) {
  Samples copies;
  for (const size_t sample : std::exchange(samples, {}))
    (std::ranges::contains(first_of_groups(groups[sample], seen), true) ? samples : copies)
        .push_back(sample);
  return copies;
}

struct OwnSplits {
  bool calibration = false;
  bool held_out = false;
};

/// Spreads the recurring samples over the splits that the user did not give, in proportion to their
/// sizes.
void add_recurring(Splits& splits, Samples recurring, OwnSplits own, uint64_t seed) {
  shuffle(recurring, seed);
  std::vector<Samples*> open{&splits.search};
  if (!own.calibration) open.push_back(&splits.calibration);
  if (!own.held_out) open.push_back(&splits.held_out);
  size_t others = 0;
  for (const Samples* samples : open) others += samples->size();
  const size_t count = recurring.size();
  for (Samples* samples : open) {
    size_t share = others == 0 ? count : (count * samples->size() + others - 1) / others;
    if (samples != &splits.held_out)
      share = std::min(share, samples == &splits.search ? kMaxSearch : kMaxCalibration);
    samples->append_range(take(recurring, share));
  }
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
    splits.search = take(pool, search_share(pool.size()));
    splits.held_out = std::move(pool);
  } else {
    splits.search = std::move(pool);
  }
  return splits;
}

size_t samples_for_held_out(size_t held_out) {
  const size_t least = held_out + 2;
  return *std::ranges::partition_point(
      std::views::iota(least, least + kMaxCalibration + kMaxSearch), [&](size_t samples) {
        const size_t rest = samples - calibration_share(samples);
        return rest - search_share(rest) < held_out;
      });
}

Samples take_recurring(Samples& samples, const RowGroups& groups) {
  constexpr size_t kTimesTheMedian = 10;
  std::unordered_map<size_t, size_t> sizes;
  for (const size_t sample : samples) {
    for (const size_t group : groups[sample]) ++sizes[group];
  }
  if (sizes.empty()) return {};
  std::vector<size_t> sorted(std::from_range, std::views::values(sizes));
  std::ranges::sort(sorted);
  const size_t least = std::max(kTimesTheMedian * sorted[sorted.size() / 2], samples.size() / 200);
  const auto recurs = [&](size_t group) { return sizes.at(group) > least; };
  Samples recurring;
  for (const size_t sample : std::exchange(samples, {}))
    (std::ranges::all_of(groups[sample], recurs) ? recurring : samples).push_back(sample);
  return recurring;
}

GroupedSplits split_groups(Splits given, const RowGroups& groups, uint64_t seed) {
  const bool own_calibration = !given.calibration.empty();
  const bool own_held_out = !given.held_out.empty();
  const size_t pool = given.search.size();
  const Samples recurring = take_recurring(given.search, groups);

  std::unordered_set<size_t> seen;
  const Samples of_held_out = take_copies(given.held_out, groups, seen);
  const Samples of_calibration = take_copies(given.calibration, groups, seen);
  Samples of_pool = take_copies(given.search, groups, seen);
  GroupedSplits result{.splits = split(std::move(given), seed)};
  Splits& splits = result.splits;

  // Each copy goes to the split that has the first of its group. If the user gave that split, a
  // copy from --data is dropped.
  std::unordered_map<size_t, Samples*> split_of_group;
  for (Samples* samples : {&splits.calibration, &splits.search, &splits.held_out}) {
    for (const size_t sample : *samples) {
      for (const size_t group : groups[sample]) split_of_group.emplace(group, samples);
    }
  }
  const auto split_of = [&](size_t sample) { return split_of_group.at(groups[sample].front()); };
  splits.held_out.append_range(of_held_out);
  for (const size_t sample : of_calibration) {
    if (split_of(sample) == &splits.calibration) splits.calibration.push_back(sample);
  }
  shuffle(of_pool, seed);
  for (const size_t sample : of_pool) {
    Samples* target = split_of(sample);
    size_t room = kMaxSearch;
    if (target == &splits.calibration) room = own_calibration ? 0 : calibration_share(pool);
    if (target == &splits.held_out) room = own_held_out ? 0 : SIZE_MAX;
    if (target->size() < room) target->push_back(sample);
  }
  add_recurring(splits, recurring, {own_calibration, own_held_out}, seed);
  for (const Samples& more : {of_held_out, of_calibration, of_pool, recurring})
    result.near_copies.append_range(more);
  if (!result.near_copies.empty()) {
    for (Samples* samples : {&splits.calibration, &splits.search, &splits.held_out})
      shuffle(*samples, seed);
  }

  seen.clear();
  for (const size_t sample : splits.calibration) seen.insert_range(groups[sample]);
  for (const Samples* samples : {&splits.search, &splits.held_out}) {
    for (const size_t sample : *samples) {
      std::vector<bool> fresh = first_of_groups(groups[sample], seen);
      if (std::ranges::contains(fresh, false)) result.new_rows[sample] = std::move(fresh);
    }
  }
  return result;
}

}  // namespace onnxtune::data
