#pragma once

#include <span>

#include "data/dataset.h"
#include "engine/engine.h"
#include "eval/classifier.h"
#include "exec/context.h"
#include "tasks/fidelity.h"
#include "tasks/own_score.h"

namespace onnxtune {

/// Scores models against the float one, whose outputs it computes once.
class Evaluator {
 public:
  /// Runs `reference` on `samples`, the only ones that can be scored later. Labels that are
  /// not this model's are set aside, with a reason. Throws InputError if the model has no
  /// floating-point output, or is at chance on the labels.
  Evaluator(const Session& reference, std::span<const ValueInfo> outputs, const Dataset& data,
            const Samples& samples, Context& context);

  /// From now on, the scores of a session and of the float model hold the caller's own too.
  void add_own_score(const OwnScore& own, std::vector<ValueInfo> outputs, const Samples& samples);

  const Dataset& data() const { return *data_; }
  const Classifier& classifier() const { return classifier_; }
  const Scoring& scoring() const { return scoring_; }
  /// Whether class scores are the model's only signal.
  bool gives_only_answers() const { return scoring_.classifier && scoring_.outputs.size() == 1; }
  Labels labels() const { return labels_; }
  /// Why labels that were given are not used; otherwise empty.
  const std::string& label_problem() const { return label_problem_; }

  /// On all threads and ranks; each sample is a step of the context's stage. With the `fingerprint`
  /// of the session's model, scores go to the journal, and those that are there are not measured
  /// again.
  Scores score(const Session& session, std::span<const size_t> samples,
               const std::string& fingerprint = {}) const;
  Score score(size_t sample, const Tensors& outputs) const;

  /// The float model against itself, which gives its accuracy.
  Scores float_scores(std::span<const size_t> samples) const;

 private:
  void check_labels(const Samples& samples);
  SampleId id_of(size_t sample) const;

  const Dataset* data_;
  Context* context_;
  std::unique_ptr<TensorStore> reference_;
  Classifier classifier_;
  Scoring scoring_;
  Labels labels_ = Labels::kAbsent;
  std::string label_problem_;
  std::optional<OwnScorer> own_;
  std::vector<double> own_reference_;  ///< By sample.
};

}  // namespace onnxtune
