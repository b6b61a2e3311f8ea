#pragma once

#include "base/team.h"

namespace onnxtune {

/// A rank for each item: its home, which is its number modulo the ranks, as far as that leaves them
/// evenly loaded. So a sample mostly goes to the rank that has decoded it.
std::vector<size_t> assign_ranks(std::span<const size_t> items, size_t ranks);

/// Work that falls into items, each of which gives a record.
struct SharedLoop {
  std::string subject;  ///< See Team.
  std::span<const size_t> items;
  /// These three take a position in `items`, and are called from several threads.
  std::function<Record(size_t)> compute;
  std::function<void(size_t, const Record&)> take;
  /// With a key, a record that is in the journal is not computed, and a new one goes there.
  std::function<std::string(size_t)> key;
  /// Asked of a new record, after take().
  std::function<bool(const Record&)> is_kept = [](const Record&) { return true; };

  bool pinned = false;       ///< Each item must be computed at its home.
  bool counts_steps = true;  ///< Each item is a step of the current stage.
  size_t width = SIZE_MAX;   ///< How many items a rank computes at once, at most.
  /// How many it computes between two meetings; by default, enough to keep its threads busy.
  std::optional<size_t> round;
};

/// Each item is computed on one thread of one rank, and taken on every rank. An Error that it
/// throws is thrown on every rank.
void share_out(const SharedLoop& loop, Context& context);

}  // namespace onnxtune
