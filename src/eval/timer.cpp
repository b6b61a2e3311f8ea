#include "eval/timer.h"

#include "graph/save.h"

namespace onnxtune::eval {

Timer::Timer(const pipeline::FloatModel& source, const Evaluator& evaluator, int threads)
    : evaluator_(&evaluator),
      threads_(threads),
      large_(is_large(source.tidied())),
      float_session_([&source, &evaluator, threads] {
        return source.load(*evaluator.engines().deployed, threads);
      }) {}

Tensors Timer::feed() const {
  return evaluator_->data().feed(evaluator_->splits().calibration.front());
}

Latency Timer::time(const Candidate& candidate, Effort effort) const {
  const std::string key = text("latency/{}/{}/{}", candidate.fingerprint, threads_,
                               effort == Effort::kQuick ? "quick" : "careful");
  const Json fields = evaluator_->executor().once(key, [&] {
    const auto [ratio, low, high, float_seconds, rounds] =
        measure_latency(candidate.session, float_session_, feed(), effort);
    if (large_) float_session_.unload();
    return Json::array({ratio, low, high, float_seconds, rounds});
  });
  return {fields.at(0), fields.at(1), fields.at(2), fields.at(3), fields.at(4)};
}

Latency Timer::time(const graph::Model& model) const {
  evaluator_->executor().deadline().throw_if_stopped();
  return time(evaluator_->candidate(model, threads_), Effort::kQuick);
}

}  // namespace onnxtune::eval
