#include "eval/token_batches.h"

#include "base/indices.h"
#include "exec/executor.h"

namespace onnxtune::eval {
namespace {

constexpr size_t kTextsInBatch = 8;
/// A longer text gains little.
constexpr size_t kMostTokens = 128;
/// Fewer do not pay for the check.
constexpr size_t kLeastTexts = 100;

bool is_short_text(const Tensors& feed) {
  return std::ranges::all_of(feed, [](const Tensor& input) {
    return input.type() == DataType::kInt64 && input.size() <= kMostTokens;
  });
}

bool are_identical(const Tensors& first, const Tensors& second) {
  return std::ranges::equal(first, second, [](const Tensor& a, const Tensor& b) {
    return a.shape() == b.shape() && a.bytes() == b.bytes();
  });
}

}  // namespace

TokenBatches::TokenBatches(const pipeline::FloatModel& source, const engine::Session& session,
                           const data::Dataset& data, const data::Samples& samples, bool may_join,
                           exec::Executor& executor)
    : session_(&session), data_(&data), samples_(&samples) {
  const Tensors first = data.feed(samples.front());
  const data::RunReference run = pipeline::runner(session);
  if (may_join && samples.size() >= kLeastTexts && is_short_text(first))
    batching_ = Batching::find(source.inputs(), first, first, run);
  const auto exact_batches = [&] {
    if (!batching_) return Json();
    batches_ = batches_of(samples, *batching_, kTextsInBatch, data, executor);
    const size_t fullest =
        std::ranges::max_element(batches_, {}, &std::vector<size_t>::size) - batches_.begin();
    const auto is_exact = [&](const Tensors& joined, size_t sample) {
      return are_identical(joined,
                           data::outputs_if_taken(run, data.feed(sample)).value_or(Tensors()));
    };
    const std::optional<std::vector<Tensors>> joined = run_joined(fullest);
    return joined && std::ranges::equal(*joined, this->samples(fullest), is_exact) ? Json(batches_)
                                                                                   : Json();
  };
  const std::string key = "float batches/" + exec::digest(samples);
  if (const Json found = executor.once(key, exact_batches); !found.is_null()) {
    batches_ = found;
    return;
  }
  batches_.clear();
  for (const size_t i : indices(samples.size())) batches_.push_back({i});
}

data::Samples TokenBatches::samples(size_t batch) const {
  data::Samples own;
  for (const size_t i : batches_[batch]) own.push_back(samples_->at(i));
  return own;
}

data::Samples TokenBatches::first_samples() const {
  data::Samples firsts;
  for (const std::vector<size_t>& batch : batches_) firsts.push_back(samples_->at(batch.front()));
  return firsts;
}

std::vector<Tensors> TokenBatches::run(size_t batch,
                                       const std::function<Tensors(size_t)>& alone) const {
  if (std::optional<std::vector<Tensors>> joined = run_joined(batch)) return std::move(*joined);
  return {std::from_range, samples(batch) | std::views::transform(alone)};
}

std::optional<std::vector<Tensors>> TokenBatches::run_joined(size_t batch) const {
  if (!batching_ || batches_[batch].size() == 1) return std::nullopt;
  std::vector<Tensors> feeds;
  for (const size_t sample : samples(batch)) feeds.push_back(data_->feed(sample));
  if (!is_short_text(feeds.front())) return std::nullopt;
  const std::optional<Tensors> outputs =
      data::outputs_if_taken(pipeline::runner(*session_), batching_->join(feeds));
  if (!outputs) return std::nullopt;
  std::vector<Tensors> parts;
  for (size_t i = 0; i < feeds.size(); ++i)
    parts.push_back(batching_->part(*outputs, i, feeds.size(), *outputs));
  return parts;
}

}  // namespace onnxtune::eval
