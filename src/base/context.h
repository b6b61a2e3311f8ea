#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/options.h"

namespace onnxtune {

class Journal;
class Team;
class Wire;

enum class StopReason : std::uint8_t { kNone, kInterrupt, kTimeLimit };

/// Leaves the stage in hand when a command is told to stop. It is no error.
class Stopped : public std::exception {};

/// Throws InputError for values that are out of range.
void check_common_options(const CommonOptions& options);

/// What every stage of one command shares: its threads, ranks, progress, warnings and journal.
class Context {
 public:
  /// With a `wire`, the command runs on all its ranks, and only the first calls back.
  explicit Context(CommonOptions options = {}, Wire* wire = nullptr);

  const CommonOptions& options() const { return options_; }
  size_t jobs() const { return jobs_; }
  uint64_t seed() const { return options_.seed.value_or(0); }
  Team& team() const { return *team_; }

  /// Calls `work` for 0 to `count` - 1 on all threads, and counts each call as a step of the
  /// current stage. If calls throw, the exception of the lowest index is rethrown. At most `width`
  /// calls run at once.
  void run_steps(size_t count, const std::function<void(size_t)>& work, size_t width = SIZE_MAX);
  /// The same, without counting steps.
  void parallel_for(size_t count, const std::function<void(size_t)>& work,
                    size_t width = SIZE_MAX) const;

  void begin_stage(std::string_view name, size_t steps);
  void step();

  /// A message that was already given is dropped.
  void warn(std::string_view message);
  std::vector<std::string> warnings() const;
  /// Drops all warnings while it lives.
  class Silence {
   public:
    explicit Silence(Context& context) : context_(&context) { context.silent_ = true; }
    Silence(const Silence&) = delete;
    Silence& operator=(const Silence&) = delete;
    ~Silence() { context_->silent_ = false; }

   private:
    Context* context_;
  };

  /// One that keeps nothing, unless another was set.
  Journal& journal() const { return *journal_; }
  void set_journal(std::shared_ptr<Journal> journal) { journal_ = std::move(journal); }

  /// Counts from when the context was made.
  void limit_time(std::optional<double> seconds) { time_limit_ = seconds; }
  /// Loops and new stages call it. It throws Stopped once the options' should_stop says so, or the
  /// time is up; among several ranks, once they have met since.
  void throw_if_stopped() const;
  /// For the team, which settles on one reason for all ranks.
  StopReason wish_to_stop() const;
  void stop_for(StopReason reason) const;
  /// Throws that much sooner, but at most at half time, so that winding down fits in the limit.
  void reserve_time(double seconds) { reserved_ = seconds; }
  /// Ends the throwing. What follows only cuts its work short, where must_hurry() says so.
  void wind_down();
  bool must_hurry() const;
  /// Why work was cut short, if it was.
  StopReason stop_reason() const { return stop_reason_; }
  double seconds() const;

 private:
  CommonOptions options_;
  size_t jobs_;
  mutable std::mutex mutex_;
  std::string stage_;
  size_t done_ = 0;
  size_t steps_ = 0;
  std::vector<std::string> warnings_;
  std::shared_ptr<Journal> journal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::shared_ptr<Team> team_;
  std::optional<double> time_limit_;
  double reserved_ = 0;
  bool winding_down_ = false;
  bool silent_ = false;
  mutable std::atomic<StopReason> stop_reason_ = StopReason::kNone;
};

}  // namespace onnxtune
