#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "exec/deadline.h"
#include "exec/record.h"
#include "exec/warnings.h"
#include "onnxtune/options.h"

namespace onnxtune::exec {

/// Counts the steps of the current stage for a listener. Thread-safe.
class Progress {
 public:
  using Listener = std::function<void(std::string_view stage, size_t done, size_t total)>;

  explicit Progress(Listener listener) : listener_(std::move(listener)) {}

  void begin(std::string_view stage, size_t steps) {
    const std::scoped_lock lock(mutex_);
    stage_ = stage;
    done_ = 0;
    steps_ = steps;
    if (listener_) listener_(stage_, done_, steps_);
  }

  void step() {
    const std::scoped_lock lock(mutex_);
    done_ = std::min(done_ + 1, steps_);
    if (listener_) listener_(stage_, done_, steps_);
  }

 private:
  Listener listener_;
  std::mutex mutex_;
  std::string stage_;
  size_t done_ = 0;
  size_t steps_ = 0;
};

class Journal;
class Team;
class Wire;

/// Work that falls into items, each of which gives a record.
struct Loop {
  std::string name;  ///< The same on every rank, so that ranks which are out of step fail.
  std::span<const size_t> items;
  /// These three take a position in `items`, and are called from several threads.
  std::function<Record(size_t)> compute;
  std::function<void(size_t, const Record&)> take;
  /// With a key, a record that is cached is not computed, and a new one is cached.
  std::function<std::string(size_t)> key;
  /// Whether to cache a new record. It is asked after take().
  std::function<bool(const Record&)> is_kept = [](const Record&) { return true; };

  bool pinned = false;       ///< An item is computed in the same process in every loop.
  bool counts_steps = true;  ///< Each item is a step of the current stage.
  size_t width = SIZE_MAX;   ///< How many items a process computes at once, at most.
  /// How many it computes between two exchanges; by default, enough to keep its threads busy.
  std::optional<size_t> round;
};

/// A short name for a list of items, for keys.
std::string digest(std::span<const size_t> items);

/// Runs a command's work on its threads and ranks, and caches results in its journal. A stage that
/// goes through map() and once() is distributed and resumable without knowing it.
class Executor {
 public:
  /// With a `wire`, the command runs on all its ranks, and only the first shows progress.
  Executor(const CommonOptions& options, Warnings& warnings, Wire* wire = nullptr);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// The cached map: each item is computed once, on some thread of some rank, and taken on every
  /// rank. An Error that it throws is thrown on every rank.
  void map(const Loop& loop);
  /// The same for a single item, such as a timing, which must be made in one place.
  Json once(const std::string& key, const std::function<Json()>& compute);
  /// For results that are computed in batches: the cached fields of each key, or null.
  std::vector<Json> recall(std::span<const std::string> keys);
  void keep(const std::string& key, const Json& fields);
  /// once() for code that not every rank reaches, such as that inside a map().
  Json remember(const std::string& key, const std::function<Json()>& compute);
  /// If false, keys are never read, so a costly one may be left out.
  bool uses_keys() const;

  /// Calls `work` for 0 to `count` - 1 on the threads of this process, at most `width` at once. If
  /// calls throw, the exception of the lowest index is rethrown.
  void parallel_for(size_t count, const std::function<void(size_t)>& work,
                    size_t width = SIZE_MAX) const;
  /// The same, with each call as a step of the current stage.
  void run_steps(size_t count, const std::function<void(size_t)>& work, size_t width = SIZE_MAX);

  /// Throws Stopped if the deadline has passed.
  void begin_stage(std::string_view name, size_t steps);
  void step() { progress_.step(); }
  Deadline& deadline() { return deadline_; }
  const Deadline& deadline() const { return deadline_; }

  size_t jobs() const { return jobs_; }
  size_t processes() const;

  /// For what map() cannot do: starting the ranks, exchanging patches, opening the journal.
  Team& team() const { return *team_; }
  Journal& journal() const { return *journal_; }
  void set_journal(std::shared_ptr<Journal> journal) { journal_ = std::move(journal); }

 private:
  size_t jobs_;
  Progress progress_;
  Deadline deadline_;
  std::unique_ptr<Team> team_;
  std::shared_ptr<Journal> journal_;  ///< One that keeps nothing, until another is set.
};

}  // namespace onnxtune::exec
