#include "eval/evaluator.h"

#include <cmath>
#include <utility>

#include "eval/score_records.h"
#include "exec/context.h"

namespace onnxtune {
namespace {

constexpr size_t kMemoryLimit = size_t{128} << 20U;
/// The journal holds this much of the float model's outputs. The rest are computed again.
constexpr size_t kJournalLimit = size_t{256} << 20U;
/// More channels than this are not watched one by one: the scores would outgrow the outputs.
constexpr size_t kMaxChannels = 512;

/// [N, C, H, W], [N, C, anchors] or [..., C]: whichever of the two axes is the shorter.
size_t channel_axis(const Tensor& output) {
  const size_t last = output.rank() - 1;
  if (output.rank() == 4) return output.dim(last) <= 4 && output.dim(1) > 4 ? last : 1;
  return output.rank() == 3 && output.dim(last) > kMaxChannels ? 1 : last;
}

/// Infinities can be meant, as in masked scores.
bool holds_nan(const Tensor& tensor) {
  if (!is_floating(tensor.type())) return false;
  const Tensor floats = convert(tensor, DataType::kFloat);
  return std::ranges::any_of(floats.values<float>(), [](float value) { return std::isnan(value); });
}

Scoring scoring_for(const Tensors& outputs) {
  Scoring scoring;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& output = outputs[index];
    if (!output.defined()) continue;
    if (holds_ids(output)) {
      scoring.ids.push_back(index);
      continue;
    }
    Scoring::Output& scored = scoring.outputs.emplace_back(Scoring::Output{.index = index});
    if (output.rank() >= 2 && output.dim(channel_axis(output)) <= kMaxChannels) {
      scored.channel_axis = channel_axis(output);
      scored.channels = output.dim(scored.channel_axis);
    }
  }
  if (scoring.outputs.empty()) {
    throw input_error("the model has no floating-point output to compare; export its scores too");
  }
  return scoring;
}

}  // namespace

Evaluator::Evaluator(const Session& reference, std::span<const ValueInfo> outputs,
                     const Dataset& data, const Samples& samples, Context& context)
    : data_(&data), context_(&context), reference_(std::make_unique<TensorStore>(kMemoryLimit)) {
  context.executor.begin_stage("running the float model", samples.size());
  std::vector<uint8_t> has_nan(samples.size());
  std::atomic<size_t> bytes = 0;
  const auto run = [&](size_t i) -> Record {
    return {.tensors =
                about(data.name(samples[i]), [&] { return reference.run(data.feed(samples[i])); })};
  };
  const auto take = [&](size_t i, const Record& record) {
    for (const Tensor& result : record.tensors) bytes += result.bytes().size();
    has_nan[i] = std::ranges::any_of(record.tensors, holds_nan) ? 1 : 0;
    reference_->put(samples[i], record.tensors);
  };
  context.executor.map({.name = text("the float model on {} of {}", digest(samples), data.hash()),
                        .items = samples,
                        .compute = run,
                        .take = take,
                        .key = [&](size_t i) { return text("float/{}", samples[i]); },
                        .is_kept = [&](const Record&) { return bytes <= kJournalLimit; }});
  scoring_ = scoring_for(reference_->get(samples.at(0)));
  if (const auto odd = std::ranges::find(has_nan, 1); odd != has_nan.end()) {
    const size_t count = std::ranges::count(has_nan, 1);
    const std::string message =
        text("the float model gives NaN on {}, such as {}", counted(count, "sample"),
             data.name(samples[odd - has_nan.begin()]));
    if (2 * count > samples.size()) throw input_error("{}; check the samples' scale", message);
    context.warnings.warn(message);
  }
  classifier_ = find_classifier(outputs, *reference_, samples);
  scoring_.classifier = classifier_.output;
  scoring_.classes = classifier_.classes;
  check_labels(samples);
}

SampleId Evaluator::id_of(size_t sample) const {
  return {data_->name(sample), data_->index(sample), data_->from_holdout(sample)};
}

void Evaluator::add_own_score(const OwnScore& own, std::vector<ValueInfo> outputs,
                              const Samples& samples) {
  const OwnScorer& scorer = own_.emplace(own, std::move(outputs));
  own_reference_.resize(std::ranges::max(samples) + 1);
  const auto measure = [&](size_t i) -> Record {
    return {scorer.of_reference(id_of(samples[i]), reference_->get(samples[i]))};
  };
  const auto take = [&](size_t i, const Record& record) {
    own_reference_[samples[i]] = record.fields;
  };
  context_->executor.begin_stage("scoring the float model", samples.size());
  context_->executor.map({"own scores", samples, measure, take});
}

void Evaluator::check_labels(const Samples& samples) {
  const auto has_labels = [&](size_t sample) { return !data_->labels(sample).empty(); };
  if (!scoring_.classifier || std::ranges::none_of(samples, has_labels)) return;
  std::vector<LabelledSample> labelled;
  for (const size_t sample : samples)
    labelled.push_back({data_->name(sample), {std::from_range, data_->labels(sample)}});
  labels_ = Labels::kPresent;
  label_problem_ = find_label_problem(labelled, float_scores(samples), classifier_,
                                      data_->named_classes(), AtChance::kRefused);
  if (!label_problem_.empty()) labels_ = Labels::kAbsent;
}

Score Evaluator::score(size_t sample, const Tensors& outputs) const {
  Score result = onnxtune::score(
      scoring_, reference_->get(sample), outputs,
      labels_ == Labels::kPresent ? data_->labels(sample) : std::span<const int64_t>());
  mark_copies(result, data_->new_rows(sample));
  return result;
}

Scores Evaluator::score(const Session& session, std::span<const size_t> samples,
                        const std::string& fingerprint) const {
  const auto measure = [&](size_t i) {
    const size_t sample = samples[i];
    const Tensors outputs = session.run(data_->feed(sample));
    Score result = score(sample, outputs);
    if (own_)
      result.own =
          own_->compare(id_of(sample), reference_->get(sample), own_reference_[sample], outputs);
    return to_record(result);
  };
  Scores scores(samples.size());
  Loop loop{text("scoring {} on {}", fingerprint, digest(samples)), samples, measure,
            [&](size_t i, const Record& record) { scores[i] = score_from(record); }};
  // Nothing shows whether the caller's function is still the one that an earlier run had.
  if (!fingerprint.empty() && !own_)
    loop.key = [&](size_t i) { return text("score/{}/{}", fingerprint, samples[i]); };
  context_->executor.map(loop);
  return scores;
}

Scores Evaluator::float_scores(std::span<const size_t> samples) const {
  Scores scores(samples.size());
  context_->executor.parallel_for(samples.size(), [&](size_t i) {
    scores[i] = score(samples[i], reference_->get(samples[i]));
    if (own_) scores[i].own = own_->unchanged(own_reference_[samples[i]]);
  });
  return scores;
}

}  // namespace onnxtune
