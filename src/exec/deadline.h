#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>

namespace onnxtune::exec {

enum class StopReason : std::uint8_t { kNone, kInterrupt, kTimeLimit };

/// Leaves the current stage when a command is told to stop. It is no error.
class Stopped : public std::exception {};

/// When a command must stop: at the caller's wish, or at its time limit.
class Deadline {
 public:
  /// A deadline that is `shared` between ranks only passes when they meet, through stop_for().
  Deadline(std::function<bool()> should_stop, bool shared)
      : should_stop_(std::move(should_stop)), shared_(shared) {}

  /// Since the command began.
  double seconds() const;
  void limit_time(std::optional<double> seconds) { time_limit_ = seconds; }
  /// Stops that much sooner, but at most at half time, so that winding down fits in the limit.
  void reserve_time(double seconds) { reserved_ = seconds; }

  /// Throws Stopped once it has passed. Every loop and every new stage calls it.
  void throw_if_stopped() const;
  /// Ends the throwing. What follows only cuts its work short, where must_hurry() says so.
  void wind_down();
  bool must_hurry() const;
  /// Why work was cut short, if it was.
  StopReason stop_reason() const { return stop_reason_; }

  /// This rank's vote, and the decision of all. The first reason stays.
  StopReason wish_to_stop() const;
  void stop_for(StopReason reason) const;

 private:
  std::function<bool()> should_stop_;
  bool shared_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::optional<double> time_limit_;
  double reserved_ = 0;
  bool winding_down_ = false;
  mutable std::atomic<StopReason> stop_reason_ = StopReason::kNone;
};

}  // namespace onnxtune::exec
