#include "eval/timer.h"

#include "graph/save.h"

namespace onnxtune::eval {

Timer::Timer(const pipeline::FloatModel& source, const Evaluator& evaluator, int threads,
             std::optional<Phase> phase)
    : evaluator_(&evaluator),
      threads_(threads),
      large_(is_large(source.tidied())),
      float_session_([&source, &evaluator, threads] {
        return source.load(*evaluator.engines().deployed, threads);
      }) {
  if (const pipeline::Driver* driver = source.driver()) {
    phase_ = phase.value_or(driver->has_encoder() ? Phase::kBoth : Phase::kDecoding);
  } else if (phase) {
    throw input_error("{}: @speed-of is for a model that generates text", source.name());
  }
}

Tensors Timer::feed() const {
  const size_t sample = evaluator_->splits().calibration.front();
  const data::Example& example = evaluator_->data().example(sample);
  return example.read_stream ? example.read_stream().first_feed : evaluator_->data().feed(sample);
}

Latency Timer::time(const Candidate& candidate, Effort effort, std::optional<Phase> phase) const {
  ensure(can_time(), "that only an engine whose times count is timed");
  if (!phase) phase = phase_;
  const std::string key =
      text("latency/{}/{}/{}{}", candidate.fingerprint, threads_,
           effort == Effort::kQuick ? "quick" : "careful", phase ? to_string(*phase) : "");
  const Json fields = evaluator_->executor().once(key, [&] {
    const Latency found =
        measure_latency(candidate.session, float_session_,
                        phase ? pipeline::Driver::timed_feed(feed(), *phase) : feed(), effort);
    if (large_) float_session_.unload();
    return Json::array({found.ratio, found.low, found.high, found.float_seconds, found.rounds});
  });
  return {fields.at(0), fields.at(1), fields.at(2), fields.at(3), fields.at(4)};
}

Latency Timer::time(const Graphs& graphs) const {
  evaluator_->executor().deadline().throw_if_stopped();
  return time(evaluator_->candidate(graphs, threads_), Effort::kQuick);
}

}  // namespace onnxtune::eval
