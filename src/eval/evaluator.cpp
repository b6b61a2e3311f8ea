#include "eval/evaluator.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "graph/save.h"
#include "tasks/label_check.h"
#include "tasks/language.h"
#include "tasks/state.h"

namespace onnxtune::eval {
namespace {

constexpr size_t kMemoryLimit = size_t{128} << 20U;
/// The journal holds this much of the float model's outputs. The rest are computed again.
constexpr size_t kJournalLimit = size_t{256} << 20U;

/// Infinities can be meant, as in masked scores.
bool holds_nan(const Tensor& tensor) {
  if (!is_floating(tensor.type())) return false;
  const Tensor floats = convert(tensor, DataType::kFloat);
  return std::ranges::any_of(floats.values<float>(), [](float value) { return std::isnan(value); });
}

std::string key_of(const tasks::Recurrence& recurrence) {
  std::string key;
  for (const auto& [output, input] : recurrence.links) key += text("/{}>{}", output, input);
  for (const size_t output : recurrence.led_to) key += text("+{}", output);
  return key;
}

}  // namespace

Evaluator::Evaluator(const Setup& setup, const engine::Session& reference,
                     const data::Samples& samples, exec::Executor& executor,
                     exec::Warnings& warnings)
    : source_(&setup.source),
      warnings_(&warnings),
      data_(&setup.data),
      engines_(setup.engines),
      executor_(&executor),
      reference_(std::make_unique<TensorStore>(kMemoryLimit)),
      follower_(std::make_unique<engine::DeferredSession>(
          [source = source_, engine = engines_.analyser] { return source->load(*engine, 1); })),
      scorer_(about(setup.source.name(),
                    [&] {
                      return source_->driver() ? run_generator(reference, samples, setup.at_chance)
                                               : run_reference(reference, samples, setup.hints);
                    }),
              setup.hints.budget),
      probe_scorer_(scorer_.for_probes()) {
  if (!scorer_.cache_key().empty()) return;
  // An opaque metric may refuse the reference, and that is better known before a search.
  executor.begin_stage("scoring the float model", samples.size());
  const auto check = [&](size_t i) {
    const Tensors outputs = reference_->get(samples[i]);
    scorer_.score(example(samples[i]), outputs, outputs);
    return exec::Record();
  };
  executor.map({"own scores", samples, check, [](size_t, const exec::Record&) {}});
}

tasks::Task Evaluator::run_generator(const engine::Session& reference, data::Samples samples,
                                     tasks::AtChance at_chance) {
  const pipeline::Driver& driver = *source_->driver();
  // A decoder is calibrated on the text that the float model generates.
  for (const size_t sample : driver.has_encoder() ? splits().calibration : data::Samples()) {
    if (!std::ranges::contains(samples, sample)) samples.push_back(sample);
  }
  executor_->begin_stage("running the float model", samples.size());
  const auto compute = [&](size_t i) {
    const data::Example& example = data_->example(samples[i]);
    return about(example.name, [&] {
      exec::Record record{.tensors = reference.run(data_->feed(samples[i]))};
      record.tensors.front() = tasks::logits_digest(record.tensors.front(), example);
      return record;
    });
  };
  const auto take = [&](size_t i, const exec::Record& record) {
    reference_->put(samples[i], record.tensors);
    if (!driver.has_encoder()) return;
    data_->record(samples[i], {convert(pipeline::Driver::forced_tokens(record.tensors),
                                       source_->tidied().graph.inputs.back().type)});
  };
  executor_->map({.name = text("the float model on {} of {}", exec::digest(samples), data_->hash()),
                  .items = samples,
                  .compute = compute,
                  .take = take,
                  .key = [&](size_t i) { return text("float tokens/{}", samples[i]); }});
  const bool has_text = data_->example(samples.at(0)).truth.contains(data::kTokenIdsField);
  tasks::Task task = driver.has_encoder() ? tasks::language_task(false, driver.decoder())
                                          : tasks::language_task(has_text, nullptr);
  check_labels(task, {.samples = samples.size(),
                      .reference = [&](size_t i) { return reference_->get(samples.at(i)); },
                      .example = [&](size_t i) { return data_->example(samples.at(i)); },
                      .labels = {.at_chance = at_chance}});
  return task;
}

tasks::Task Evaluator::run_reference(const engine::Session& reference, const data::Samples& samples,
                                     const tasks::TaskHints& hints) {
  tasks::TaskEvidence evidence{
      .signature = {source_->inputs(), source_->tidied().graph.outputs},
      .graph = &source_->tidied().graph,
      .hints = hints,
      .feed = data_->feed(samples.at(0)),
      .samples = samples.size(),
      .reference = [&](size_t i) { return reference_->get(samples.at(i)); },
      .example = [&](size_t i) { return data_->example(samples.at(i)); },
      .labels = {data_->named_classes(), data_->categories(), data_->labels_found_beside()}};
  evidence.recurrence = recurrence_ = tasks::find_recurrence(
      evidence.signature, hints.options, evidence.feed, [&](const Tensors& feed) {
        return about(data_->example(samples[0]).name, [&] { return reference.run(feed); });
      });
  executor_->begin_stage("running the float model", samples.size());
  std::vector<uint8_t> has_nan(samples.size());
  std::atomic<size_t> bytes = 0;
  const auto compute = [&](size_t i) -> exec::Record {
    return {.tensors =
                about(data_->example(samples[i]).name, [&] { return run(reference, samples[i]); })};
  };
  const auto take = [&](size_t i, const exec::Record& record) {
    for (const Tensor& result : record.tensors) bytes += result.bytes().size();
    has_nan[i] = std::ranges::any_of(record.tensors, holds_nan) ? 1 : 0;
    reference_->put(samples[i], record.tensors);
  };
  executor_->map(
      {.name = text("the float model on {} of {}", exec::digest(samples), data_->hash()),
       .items = samples,
       .compute = compute,
       .take = take,
       .key = [&](size_t i) { return text("float{}/{}", key_of(recurrence_), samples[i]); },
       .is_kept = [&](const exec::Record&) { return bytes <= kJournalLimit; }});

  if (const auto odd = std::ranges::find(has_nan, 1); odd != has_nan.end()) {
    const size_t count = std::ranges::count(has_nan, 1);
    const std::string message =
        text("the float model gives NaN on {}, such as {}", counted(count, "sample"),
             data_->example(samples[odd - has_nan.begin()]).name);
    if (2 * count > samples.size()) throw input_error("{}; check the samples' scale", message);
    warnings_->warn(message);
  }
  return infer_task(evidence);
}

Tensors Evaluator::with_later_steps(const engine::Session& session, size_t sample, Tensors feed,
                                    Tensors outputs) const {
  const auto step = [&](const Tensors& next) { return session.run(next); };
  for (Tensor& later :
       later_steps(recurrence_, data_->example(sample), std::move(feed), outputs, step))
    outputs.push_back(std::move(later));
  return outputs;
}

Tensors Evaluator::run(const engine::Session& session, size_t sample) const {
  const Tensors feed = data_->feed(sample);
  return with_later_steps(session, sample, feed, session.run(feed));
}

data::Example Evaluator::example(size_t sample) const {
  return with_token_mask(data_->example(sample), task(), [&] { return data_->feed(sample); });
}

std::string fingerprint(const Graphs& graphs) {
  std::string all;
  for (const graph::Model& model : graphs) all += graph::fingerprint(model);
  return all;
}

Candidate Evaluator::candidate(const Graphs& graphs, int threads) const {
  return {executor_->uses_keys() ? fingerprint(graphs) : "",
          engine::DeferredSession(
              [this, graphs, threads] { return load(graphs, engines_.searcher(), threads); })};
}

std::unique_ptr<engine::Session> Evaluator::load(const Graphs& graphs, const engine::Engine& engine,
                                                 int threads) const {
  return source_->session_of(graphs.size(),
                             [&](size_t i) { return engine.load(graphs[i], threads); });
}

std::unique_ptr<engine::Session> Evaluator::load(std::span<const fs::path> files,
                                                 int threads) const {
  return source_->session_of(files.size(),
                             [&](size_t i) { return engines_.deployed->load(files[i], threads); });
}

tasks::Scores Evaluator::score(const engine::Session& session, std::span<const size_t> samples,
                               const std::string& fingerprint) const {
  const auto measure = [&](size_t i) {
    return to_record(
        scorer_.score(example(samples[i]), reference_->get(samples[i]), run(session, samples[i])));
  };
  tasks::Scores scores(samples.size());
  exec::Loop loop{
      text("scoring {} on {}", fingerprint, exec::digest(samples)), samples, measure,
      [&](size_t i, const exec::Record& record) { scores[i] = tasks::score_from(record); }};
  const std::string statistics = scorer_.cache_key();
  if (!fingerprint.empty() && !statistics.empty())
    loop.key = [&](size_t i) {
      return text("score/{}/{}/{}", statistics, fingerprint, samples[i]);
    };
  executor_->map(loop);
  return scores;
}

tasks::Scores Evaluator::float_scores(std::span<const size_t> samples) const {
  tasks::Scores scores(samples.size());
  executor_->parallel_for(samples.size(), [&](size_t i) {
    const Tensors outputs = reference_->get(samples[i]);
    scores[i] = scorer_.score(example(samples[i]), outputs, outputs);
  });
  return scores;
}

tasks::Score Evaluator::probe_score(size_t sample, const Tensors& outputs) const {
  return probe_scorer_.score(example(sample), reference_->get(sample), outputs);
}

}  // namespace onnxtune::eval
