#pragma once

#include "eval/batching.h"
#include "pipeline/float_model.h"

namespace onnxtune::eval {

/// A short text is too little work for each pass over the weights: eight together take about 60% of
/// the time. So texts of one length run as a batch, if the first such batch gives each of them
/// exactly its own results. Any other sample is a batch of its own.
class TokenBatches {
 public:
  /// All but the executor must outlive it.
  TokenBatches(const pipeline::FloatModel& source, const engine::Session& session,
               const data::Dataset& data, const data::Samples& samples, bool may_join,
               exec::Executor& executor);

  /// Among the samples.
  const std::vector<size_t>& positions(size_t batch) const { return batches_[batch]; }
  data::Samples samples(size_t batch) const;
  data::Samples first_samples() const;
  /// The outputs of each of its samples. `alone` gives those of one that is not joined.
  std::vector<Tensors> run(size_t batch, const std::function<Tensors(size_t)>& alone) const;

 private:
  std::optional<std::vector<Tensors>> run_joined(size_t batch) const;

  const engine::Session* session_;
  const data::Dataset* data_;
  const data::Samples* samples_;
  std::optional<Batching> batching_;
  std::vector<std::vector<size_t>> batches_;
};

}  // namespace onnxtune::eval
