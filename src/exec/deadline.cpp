#include "exec/deadline.h"

#include <algorithm>

namespace onnxtune::exec {

void Deadline::wind_down() {
  winding_down_ = true;
  reserved_ = 0;
}

StopReason Deadline::wish_to_stop() const {
  if (should_stop_ && should_stop_()) return StopReason::kInterrupt;
  const bool late =
      time_limit_ && seconds() >= std::max(*time_limit_ - reserved_, *time_limit_ / 2);
  return late ? StopReason::kTimeLimit : StopReason::kNone;
}

void Deadline::stop_for(StopReason reason) const {
  StopReason none = StopReason::kNone;
  stop_reason_.compare_exchange_strong(none, reason);
}

bool Deadline::must_hurry() const {
  if (stop_reason_ == StopReason::kNone && !shared_) stop_for(wish_to_stop());
  return stop_reason_ != StopReason::kNone;
}

void Deadline::throw_if_stopped() const {
  if (!winding_down_ && must_hurry()) throw Stopped();
}

double Deadline::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace onnxtune::exec
