#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/options.h"

namespace onnxtune {

/// What every stage of one command shares: its threads, its progress and its warnings.
class Context {
 public:
  explicit Context(RunOptions options = {});

  const RunOptions& options() const { return options_; }
  size_t jobs() const { return jobs_; }

  /// Calls `work` for 0 to `count` - 1 on all threads, and counts each call as a step of the
  /// current stage. If calls throw, the exception of the lowest index is rethrown.
  void run_steps(size_t count, const std::function<void(size_t)>& work);
  /// The same, without counting steps.
  void parallel_for(size_t count, const std::function<void(size_t)>& work) const;

  void begin_stage(std::string_view name, size_t steps);
  void step();

  /// A message that was already given is dropped.
  void warn(std::string_view message);
  std::vector<std::string> warnings() const;

 private:
  RunOptions options_;
  size_t jobs_;
  mutable std::mutex mutex_;
  std::string stage_;
  size_t done_ = 0;
  size_t steps_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace onnxtune
