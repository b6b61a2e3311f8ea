#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace onnxtune {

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

}  // namespace onnxtune
