#include "base/context.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <thread>

#include "base/error.h"
#include "base/team.h"

namespace onnxtune {
namespace {

constexpr int kMaxThreads = 1024;

size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

void check_common_options(const CommonOptions& options) {
  if (options.jobs < 0 || options.jobs > kMaxThreads)
    throw input_error("--jobs must be from 1 to {}, or 0 for all cores", kMaxThreads);
  if (options.threads < 1 || options.threads > kMaxThreads)
    throw input_error("--threads must be from 1 to {}", kMaxThreads);
  const double timeout = options.engine_timeout.value_or(1);
  if (timeout <= 0 || std::isnan(timeout)) throw input_error("--engine-timeout must be above 0");
}

Context::Context(CommonOptions options, Wire* wire)
    : options_(std::move(options)),
      jobs_(options_.jobs > 0 ? options_.jobs
                              : std::max<size_t>(1, usable_cores() / (wire ? wire->crowd() : 1))),
      journal_(std::make_shared<Journal>()),
      team_(std::make_shared<Team>(*this, wire)) {
  if (!team_->leads()) {
    options_.on_progress = nullptr;
    options_.on_warning = nullptr;
  }
}

void Context::parallel_for(size_t count, const std::function<void(size_t)>& work,
                           size_t width) const {
  std::atomic<size_t> next = 0;
  std::mutex failure_mutex;
  size_t failed_index = count;
  std::exception_ptr failure;

  const auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        throw_if_stopped();
        work(index);
      } catch (...) {
        // Every lower index has been handed out already, so the lowest failure is still found.
        next = count;
        const std::scoped_lock lock(failure_mutex);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t i = 1; i < std::min({jobs_, count, width}); ++i) helpers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

void Context::run_steps(size_t count, const std::function<void(size_t)>& work, size_t width) {
  const auto counted_work = [&](size_t index) {
    work(index);
    step();
  };
  parallel_for(count, counted_work, width);
}

void Context::begin_stage(std::string_view name, size_t steps) {
  throw_if_stopped();
  const std::scoped_lock lock(mutex_);
  stage_ = name;
  done_ = 0;
  steps_ = steps;
  if (options_.on_progress) options_.on_progress(stage_, done_, steps_);
}

void Context::step() {
  const std::scoped_lock lock(mutex_);
  done_ = std::min(done_ + 1, steps_);
  if (options_.on_progress) options_.on_progress(stage_, done_, steps_);
}

void Context::warn(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  std::string line = one_line(message);
  if (silent_ || std::ranges::contains(warnings_, line)) return;
  if (options_.on_warning) options_.on_warning(line);
  warnings_.push_back(std::move(line));
}

void Context::wind_down() {
  winding_down_ = true;
  reserved_ = 0;
}

StopReason Context::wish_to_stop() const {
  if (options_.should_stop && options_.should_stop()) return StopReason::kInterrupt;
  const bool late =
      time_limit_ && seconds() >= std::max(*time_limit_ - reserved_, *time_limit_ / 2);
  return late ? StopReason::kTimeLimit : StopReason::kNone;
}

void Context::stop_for(StopReason reason) const {
  StopReason none = StopReason::kNone;
  stop_reason_.compare_exchange_strong(none, reason);
}

bool Context::must_hurry() const {
  if (stop_reason_ == StopReason::kNone && team_->size() == 1) stop_for(wish_to_stop());
  return stop_reason_ != StopReason::kNone;
}

void Context::throw_if_stopped() const {
  if (!winding_down_ && must_hurry()) throw Stopped();
}

double Context::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

std::vector<std::string> Context::warnings() const {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

}  // namespace onnxtune
