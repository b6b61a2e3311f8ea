#pragma once

#include <memory>

#include "base/tensor_store.h"
#include "data/dataset.h"
#include "eval/batching.h"
#include "pipeline/engines.h"
#include "pipeline/float_model.h"
#include "quant/network.h"
#include "tasks/infer.h"
#include "tasks/scorer.h"

namespace onnxtune::eval {

/// A form of the model, as it is deployed: a graph for each of its files.
using Graphs = std::vector<graph::Model>;
std::string fingerprint(const Graphs& graphs);

/// A model to measure. It is loaded only if the cache lacks an answer.
struct Candidate {
  std::string fingerprint;  ///< Without one, nothing is cached.
  engine::DeferredSession session;
};

/// Scores models against the float one, whose outputs it computes once.
class Evaluator {
 public:
  struct Setup {
    const pipeline::FloatModel& source;
    const data::Dataset& data;
    pipeline::Engines engines;
    tasks::TaskHints hints;
    tasks::AtChance at_chance = tasks::AtChance::kRefused;  ///< For a model that generates.
  };

  /// Runs `reference` on `samples`, the only ones that can be scored later, and infers the task
  /// from that. Throws InputError if the model has no output to judge, or is at chance on the
  /// labels. `warnings` must outlive it.
  Evaluator(const Setup& setup, const engine::Session& reference, const data::Samples& samples,
            exec::Executor& executor, exec::Warnings& warnings);

  const pipeline::FloatModel& source() const { return *source_; }
  const data::Dataset& data() const { return *data_; }
  const data::Splits& splits() const { return data_->splits(); }
  const tasks::Scorer& scorer() const { return scorer_; }
  const tasks::Task& task() const { return scorer_.task(); }
  const pipeline::Engines& engines() const { return engines_; }
  exec::Executor& executor() const { return *executor_; }

  data::Example example(size_t sample) const;
  Tensors float_outputs(size_t sample) const { return reference_->get(sample); }

  /// On the engine that searches.
  Candidate candidate(const Graphs& graphs, int threads = 1) const;
  Candidate candidate(const graph::Model& model, int threads = 1) const {
    return candidate(Graphs{model}, threads);
  }
  std::unique_ptr<engine::Session> load(const Graphs& graphs, const engine::Engine& engine,
                                        int threads = 1) const;
  /// On the deployed engine.
  std::unique_ptr<engine::Session> load(std::span<const fs::path> files, int threads) const;
  /// Each sample is a step of the current stage.
  tasks::Scores score(const Candidate& candidate, std::span<const size_t> samples) const {
    return score(candidate.session, samples, candidate.fingerprint);
  }
  tasks::Scores score(const engine::Session& session, std::span<const size_t> samples,
                      const std::string& fingerprint = {}) const;
  /// Whether the float model takes batches, and a sample's result in this plan depends on the rest
  /// of its batch. Dynamic quantization takes one range for all of them.
  /// Not for use inside a loop of the executor.
  bool batches_matter(const quant::Plan& plan) const;
  /// Where they do: as score(), but samples of one shape run together. A shape that few have is
  /// joined by calibration samples, which are not scored.
  tasks::Scores score_in_batches(const Candidate& candidate, std::span<const size_t> samples) const;
  /// The float model against itself.
  tasks::Scores float_scores(std::span<const size_t> samples) const;

  /// The model's outputs, and then what its state leads to.
  Tensors run(const engine::Session& session, size_t sample) const;
  /// The same from the outputs of one step. The float model takes the later ones.
  Tensors followed(size_t sample, Tensors outputs) const {
    if (recurrence_.links.empty()) return outputs;
    return with_later_steps(*follower_, sample, data_->feed(sample), std::move(outputs));
  }
  /// On the calling thread, and without opaque metrics.
  tasks::Score probe_score(size_t sample, const Tensors& outputs) const;

 private:
  tasks::Task run_generator(const engine::Session& reference, data::Samples samples,
                            tasks::AtChance at_chance);
  tasks::Task run_reference(const engine::Session& reference, const data::Samples& samples,
                            const tasks::TaskHints& hints);
  Tensors with_later_steps(const engine::Session& session, size_t sample, Tensors feed,
                           Tensors outputs) const;
  tasks::Scores score_batch(const engine::Session& session, const data::Samples& samples,
                            const Batching& batching, const data::RunReference& reference) const;

  const pipeline::FloatModel* source_;
  exec::Warnings* warnings_;
  const data::Dataset* data_;
  pipeline::Engines engines_;
  exec::Executor* executor_;
  std::unique_ptr<TensorStore> reference_;
  std::unique_ptr<engine::DeferredSession> follower_;
  tasks::Recurrence recurrence_;
  tasks::Scorer scorer_;
  tasks::Scorer probe_scorer_;
  mutable bool sought_batching_ = false;
  mutable std::optional<Batching> batching_;
};

}  // namespace onnxtune::eval
