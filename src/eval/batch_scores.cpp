#include <map>
#include <ranges>
#include <utility>

#include "base/indices.h"
#include "eval/evaluator.h"

// The part of Evaluator that scores samples in batches.

namespace onnxtune::eval {
namespace {

constexpr size_t kSmallestBatch = 8;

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

}  // namespace

bool Evaluator::batches_matter(const quant::Plan& plan) const {
  if (!quant::has_arithmetic(plan, Arithmetic::kDynamicInteger)) return false;
  if (!std::exchange(sought_batching_, true)) {
    const engine::DeferredSession reference([&] { return source_->load(*engines_.analyser, 1); });
    const data::Samples& some = splits().calibration;
    batching_ = Batching::find(source_->inputs(), data_->feed(some.front()),
                               data_->feed(some.back()), source_->runner(reference));
  }
  return batching_.has_value();
}

tasks::Scores Evaluator::score_in_batches(const Candidate& candidate,
                                          std::span<const size_t> samples) const {
  if (!batching_) return score(candidate, samples);
  const Batching& batching = *batching_;
  const std::vector<std::vector<size_t>> batches =
      batches_of(samples, batching, *data_, *executor_);
  const auto members = [&](size_t batch) {
    data::Samples own;
    for (const size_t i : batches[batch]) own.push_back(samples[i]);
    return own;
  };
  const auto measure = [&](size_t batch) {
    const data::Samples own = members(batch);
    const data::Samples& mates = splits().calibration;
    std::vector<Tensors> feeds;
    for (const size_t sample : own) feeds.push_back(data_->feed(sample));
    while (feeds.size() < std::min(kSmallestBatch, batching.most_samples()))
      feeds.push_back(data_->feed(mates[(own.front() + feeds.size()) % mates.size()]));
    const Tensors outputs = driver_->run(candidate.session, batching.join(feeds));
    exec::Records records;
    for (const size_t sample : own) {
      records.push_back(
          to_record(scorer_.score(data_->example(sample), reference_->get(sample),
                                  batching.part(outputs, records.size(), feeds.size()))));
    }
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
