#pragma once

#include "eval/evaluator.h"
#include "eval/timing.h"

namespace onnxtune::eval {

/// Times models against the float one on the deployed engine, with the threads they are deployed
/// with.
class Timer {
 public:
  /// The arguments must outlive it. It loads nothing before it must.
  Timer(const pipeline::FloatModel& source, const Evaluator& evaluator, int threads);

  int threads() const { return threads_; }
  const engine::Session& float_session() const { return float_session_; }
  /// What every model is timed on.
  Tensors feed() const;

  Latency time(const Candidate& candidate, Effort effort) const;
  /// Quickly. Throws Stopped if the deadline has passed.
  Latency time(const graph::Model& model) const;

 private:
  const Evaluator* evaluator_;
  int threads_;
  bool large_;
  engine::DeferredSession float_session_;
};

}  // namespace onnxtune::eval
