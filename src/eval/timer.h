#pragma once

#include "eval/evaluator.h"
#include "eval/timing.h"

namespace onnxtune::eval {

/// Times models against the float one on the deployed engine, with the threads they are deployed
/// with.
class Timer {
 public:
  /// The arguments must outlive it. It loads nothing before it must.
  /// A model that generates is timed in that phase; see TuneOptions::speed_of.
  Timer(const pipeline::FloatModel& source, const Evaluator& evaluator, int threads,
        std::optional<Phase> phase = std::nullopt);

  int threads() const { return threads_; }
  /// If not, time() must not be called.
  bool can_time() const { return evaluator_->engines().timed; }
  const engine::Session& float_session() const { return float_session_; }
  /// Frees it until it is next used.
  void unload() const { float_session_.unload(); }
  /// What every model is timed on.
  Tensors feed() const;
  /// Nothing unless the model generates.
  std::optional<Phase> phase() const { return phase_; }

  /// In the timer's own phase, unless another is given.
  Latency time(const Candidate& candidate, Effort effort,
               std::optional<Phase> phase = std::nullopt) const;
  /// Quickly. Throws Stopped if the deadline has passed.
  Latency time(const Graphs& graphs) const;

 private:
  const Evaluator* evaluator_;
  int threads_;
  std::optional<Phase> phase_;
  bool large_;
  engine::DeferredSession float_session_;
};

}  // namespace onnxtune::eval
