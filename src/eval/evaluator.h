#pragma once

#include <memory>

#include "base/tensor_store.h"
#include "data/dataset.h"
#include "pipeline/engines.h"
#include "pipeline/float_model.h"
#include "tasks/scorer.h"

namespace onnxtune {

/// A model to measure. It is loaded only if the cache lacks an answer.
struct Candidate {
  std::string fingerprint;  ///< Without one, nothing is cached.
  DeferredSession session;
};

/// Scores models against the float one, whose outputs it computes once.
class Evaluator {
 public:
  struct Setup {
    const FloatModel& source;
    const Dataset& data;
    Engines engines;
    Budget budget;  ///< See Scorer.
  };

  /// Runs `reference` on `samples`, the only ones that can be scored later, and infers the task
  /// from that. Throws InputError if the model has no floating-point output, or is at chance on the
  /// labels.
  Evaluator(const Setup& setup, const Session& reference, const Samples& samples,
            Executor& executor, Warnings& warnings);

  const Dataset& data() const { return *data_; }
  const Splits& splits() const { return data_->splits(); }
  const Scorer& scorer() const { return scorer_; }
  const Task& task() const { return scorer_.task(); }
  const Engines& engines() const { return engines_; }
  Executor& executor() const { return *executor_; }

  /// On the deployed engine.
  Candidate candidate(const Model& model, int threads = 1) const;
  /// Each sample is a step of the current stage.
  Scores score(const Candidate& candidate, std::span<const size_t> samples) const {
    return score(candidate.session, samples, candidate.fingerprint);
  }
  Scores score(const Session& session, std::span<const size_t> samples,
               const std::string& fingerprint = {}) const;
  /// The float model against itself.
  Scores float_scores(std::span<const size_t> samples) const;

  Tensors run(const Session& session, size_t sample) const {
    return driver_->run(session, data_->feed(sample));
  }
  /// On the calling thread, and without opaque metrics.
  Score probe_score(size_t sample, const Tensors& outputs) const;

 private:
  Task run_reference(const FloatModel& source, const Session& reference, const Samples& samples,
                     Warnings& warnings);

  const Dataset* data_;
  const Driver* driver_;
  Engines engines_;
  Executor* executor_;
  std::unique_ptr<TensorStore> reference_;
  Scorer scorer_;
  Scorer probe_scorer_;
};

}  // namespace onnxtune
