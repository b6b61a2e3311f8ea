#include "eval/evaluator.h"
#include "eval/score_records.h"

#include <cmath>
#include <utility>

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
    if (!is_floating(output.type())) continue;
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
  context.begin_stage("running the float model", samples.size());
  std::vector<uint8_t> has_nan(samples.size());
  std::atomic<size_t> bytes = 0;
  context.run_steps(samples.size(), [&](size_t i) {
    const size_t sample = samples[i];
    const std::string key = text("float/{}", sample);
    std::optional<Record> known = context.journal().find(key);
    const Tensors results =
        known ? std::move(known->tensors)
              : about(data.name(sample), [&] { return reference.run(data.feed(sample)); });
    for (const Tensor& result : results) bytes += result.bytes().size();
    if (!known && bytes <= kJournalLimit) context.journal().put(key, {.tensors = results});
    has_nan[i] = std::ranges::any_of(results, holds_nan) ? 1 : 0;
    reference_->put(sample, results);
  });
  scoring_ = scoring_for(reference_->get(samples.at(0)));
  if (const auto odd = std::ranges::find(has_nan, 1); odd != has_nan.end()) {
    const size_t count = std::ranges::count(has_nan, 1);
    const std::string message =
        text("the float model gives NaN on {}, such as {}", counted(count, "sample"),
             data.name(samples[odd - has_nan.begin()]));
    if (2 * count > samples.size()) throw input_error("{}; check the samples' scale", message);
    context.warn(message);
  }
  classifier_ = find_classifier(outputs, *reference_, samples);
  scoring_.classifier = classifier_.output;
  scoring_.classes = classifier_.classes;
  check_labels(samples);
}

void Evaluator::check_labels(const Samples& samples) {
  const auto has_labels = [&](size_t sample) { return !data_->labels(sample).empty(); };
  if (!scoring_.classifier || std::ranges::none_of(samples, has_labels)) return;
  const size_t classes = scoring_.classes;
  if (data_->named_classes() > 0 && data_->named_classes() != classes) {
    label_problem_ =
        text("they name {} classes, and the model has {}", data_->named_classes(), classes);
    return;
  }
  labels_ = Labels::kPresent;
  const Scores scores = float_scores(samples);
  const Tally total = tally(scores);
  const double chance = 1 / static_cast<double>(classes);
  const Interval accuracy = proportion_interval(total.float_correct, total.answers, 0.95);
  if (total.answers >= 30 && accuracy.low < chance + 0.02 && accuracy.estimate < chance + 0.1) {
    label_problem_ = text(
        "the float model gets {:.1f}% right, which is near chance; the likely cause is "
        "wrong preprocessing, or class numbers that are off by one",
        accuracy.estimate * 100);
  }
  for (size_t i = 0; i < samples.size() && label_problem_.empty(); ++i) {
    const std::span<const int64_t> labels = data_->labels(samples[i]);
    const std::string& name = data_->name(samples[i]);
    if (labels.size() != scores[i].answers.size()) {
      label_problem_ = text("{} has {} for {}", name, counted(labels.size(), "label"),
                            counted(scores[i].answers.size(), "answer"));
    }
    for (const int64_t label : labels) {
      if (label >= 0 && std::cmp_less(label, classes)) continue;
      label_problem_ =
          text("{} has class {}, and the model's are 0 to {}", name, label, classes - 1);
    }
  }
  if (!label_problem_.empty()) labels_ = Labels::kAbsent;
}

Score Evaluator::score(size_t sample, const Tensors& outputs) const {
  return onnxtune::score(
      scoring_, reference_->get(sample), outputs,
      labels_ == Labels::kPresent ? data_->labels(sample) : std::span<const int64_t>());
}

Scores Evaluator::score(const Session& session, std::span<const size_t> samples,
                        const std::string& fingerprint) const {
  Journal& journal = context_->journal();
  Scores scores(samples.size());
  context_->run_steps(samples.size(), [&](size_t i) {
    const std::string key = text("score/{}/{}", fingerprint, samples[i]);
    if (const auto known = journal.find(key)) {
      scores[i] = score_from(*known);
      return;
    }
    scores[i] = score(samples[i], session.run(data_->feed(samples[i])));
    if (!fingerprint.empty()) journal.put(key, to_record(scores[i]));
  });
  return scores;
}

Scores Evaluator::float_scores(std::span<const size_t> samples) const {
  Scores scores(samples.size());
  context_->parallel_for(samples.size(), [&](size_t i) {
    scores[i] = score(samples[i], reference_->get(samples[i]));
  });
  return scores;
}

}  // namespace onnxtune
