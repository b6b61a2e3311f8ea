#include <map>
#include <ranges>
#include <utility>

#include "base/indices.h"
#include "eval/evaluator.h"

// The part of Evaluator that scores samples in batches.

namespace onnxtune::eval {
namespace {

constexpr size_t kSmallestBatch = 8;
constexpr size_t kPaddedMates = 2;

/// Positions in `samples`.
std::vector<std::vector<size_t>> batches_of(std::span<const size_t> samples,
                                            const Batching& batching, const data::Dataset& data,
                                            const exec::Executor& executor) {
  std::vector<std::string> kinds(samples.size());
  executor.parallel_for(samples.size(),
                        [&](size_t i) { kinds[i] = batching.kind_of(data.feed(samples[i])); });
  std::vector<std::vector<size_t>> batches;
  std::map<std::string, size_t> open;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!open.contains(kinds[i]) || batches[open[kinds[i]]].size() == batching.most_samples()) {
      open[kinds[i]] = batches.size();
      batches.emplace_back();
    }
    batches[open[kinds[i]]].push_back(i);
  }
  return batches;
}

/// Adds calibration samples that fill the batch, or bring padding into it.
std::vector<Tensors> with_mates(std::vector<Tensors> feeds, size_t first, const Batching& batching,
                                const data::Dataset& data) {
  const std::string kind = batching.kind_of(feeds.front());
  const data::Samples& mates = data.splits().calibration;
  size_t padded = 0;
  for (size_t i = 0; i < kSmallestBatch; ++i) {
    Tensors mate = data.feed(mates[(first + i) % mates.size()]);
    const bool pads = batching.kind_of(mate) != kind && padded++ < kPaddedMates;
    if (pads || feeds.size() < std::min(kSmallestBatch, batching.most_samples()))
      feeds.push_back(std::move(mate));
  }
  return feeds;
}

}  // namespace

bool Evaluator::batches_matter(const quant::Plan& plan) const {
  if (std::ranges::none_of(plan, quant::mixes_rows)) return false;
  if (source_->driver()) {
    if (!std::exchange(sought_batching_, true))
      warnings_->warn(
          "dynamic ranges are only tested on one sequence at a time; batches may lose more");
    return false;
  }
  if (std::exchange(sought_batching_, true)) return batching_.has_value();
  const engine::DeferredSession reference([&] { return source_->load(*engines_.analyser, 1); });
  const data::Samples& some = splits().calibration;
  batching_ = Batching::find(source_->inputs(), data_->feed(some.front()), data_->feed(some.back()),
                             pipeline::runner(reference));
  if (!batching_ && may_take_batches(source_->inputs())) {
    warnings_->warn(
        "the float model gives no result for each of two joined samples, so dynamic ranges are "
        "only tested on samples as they are given; larger batches may lose more");
  }
  return batching_.has_value();
}

/// A mate that was cut may be no valid sample, and a model may take batches of some shapes only.
/// Where the float model refuses the batch too, it runs without mates, or else one at a time.
tasks::Scores Evaluator::score_batch(const engine::Session& session, const data::Samples& samples,
                                     const Batching& batching,
                                     const data::RunReference& reference) const {
  std::vector<Tensors> own;
  for (const size_t sample : samples) own.push_back(data_->feed(sample));
  tasks::Scores scores;
  const auto add = [&](const Tensors& expected, const Tensors& got) {
    scores.push_back(scorer_.score(example(samples[scores.size()]), expected, got));
  };
  for (const std::vector<Tensors>& feeds :
       {with_mates(own, samples.front(), batching, *data_), own}) {
    const Tensors joined = batching.join(feeds);
    Tensors outputs;
    try {
      outputs = session.run(joined);
    } catch (const EngineError&) {
      if (data::outputs_if_taken(reference, joined)) throw;
      continue;
    }
    const Tensors mixed = batching.mixes_rows() ? reference(joined) : Tensors();
    for (size_t i = 0; i < samples.size(); ++i) {
      const Tensors whole = reference_->get(samples[i]);
      const Tensors alone(whole.begin(), whole.begin() + std::ssize(outputs));
      add(mixed.empty() ? whole
                        : followed(samples[i], batching.part(mixed, i, feeds.size(), alone)),
          with_later_steps(session, samples[i], own[i],
                           batching.part(outputs, i, feeds.size(), alone)));
    }
    return scores;
  }
  for (const size_t sample : samples) add(reference_->get(sample), run(session, sample));
  return scores;
}

tasks::Scores Evaluator::score_in_batches(const Candidate& candidate,
                                          std::span<const size_t> samples) const {
  if (!batching_) return score(candidate, samples);
  const Batching& batching = *batching_;
  const engine::DeferredSession reference([&] { return source_->load(*engines_.analyser, 1); });
  const std::vector<std::vector<size_t>> batches =
      batches_of(samples, batching, *data_, *executor_);
  const auto members = [&](size_t batch) {
    data::Samples own;
    for (const size_t i : batches[batch]) own.push_back(samples[i]);
    return own;
  };
  const auto measure = [&](size_t batch) {
    exec::Records records;
    for (const tasks::Score& score :
         score_batch(candidate.session, members(batch), batching, pipeline::runner(reference)))
      records.push_back(to_record(score));
    return as_one(records);
  };
  tasks::Scores scores(samples.size());
  const auto take = [&](size_t batch, const exec::Record& whole) {
    for (const auto& [i, record] : std::views::zip(batches[batch], parts_of(whole))) {
      scores[i] = tasks::score_from(record);
      executor_->step();
    }
  };
  const std::vector<size_t> items = indices(batches.size());
  exec::Loop loop{.name = text("batches of {} on {}", candidate.fingerprint, exec::digest(samples)),
                  .items = items,
                  .compute = measure,
                  .take = take,
                  .counts_steps = false};
  const std::string statistics = scorer_.cache_key();
  if (!candidate.fingerprint.empty() && !statistics.empty())
    loop.key = [&](size_t batch) {
      return text("batch/{}/{}/{}", statistics, candidate.fingerprint,
                  exec::digest(members(batch)));
    };
  executor_->map(loop);
  return scores;
}

}  // namespace onnxtune::eval
