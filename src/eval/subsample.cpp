#include "eval/subsample.h"

#include <map>

namespace onnxtune::eval {
namespace {

/// Past the close calls, one sample in this many is run.
constexpr size_t kThinning = 6;
constexpr size_t kLooks = 3;

}  // namespace

Subsample::Subsample(data::Samples samples, size_t first_look)
    : samples_(std::move(samples)), first_look_(std::min(first_look, samples_.size())) {}

Subsample Subsample::of_close_calls(const data::Samples& by_margin, size_t close) {
  std::vector<size_t> ranks;
  for (size_t rank = 0; rank < by_margin.size(); ++rank) {
    if (rank <= close || (rank - close) % kThinning == 0) ranks.push_back(rank);
  }
  Subsample subsample({});
  subsample.split_size_ = by_margin.size();
  subsample.first_look_ = (ranks.size() + kLooks - 1) / kLooks;
  for (size_t look = 0; look < kLooks; ++look) {
    for (size_t i = look; i < ranks.size(); i += kLooks) {
      subsample.ranks_.push_back(ranks[i]);
      subsample.samples_.push_back(by_margin[ranks[i]]);
    }
  }
  return subsample;
}

Subsample Subsample::first_look_only() const {
  Subsample part = *this;
  part.samples_.resize(first_look_);
  return part;
}

tasks::Scores Subsample::complete(tasks::Scores measured) const {
  if (ranks_.empty()) return measured;
  std::map<size_t, const tasks::Score*> known;
  for (size_t i = 0; i < measured.size(); ++i) known[ranks_[i]] = &measured[i];
  tasks::Scores scores;
  auto nearest = known.begin();
  for (size_t rank = 0; rank < split_size_; ++rank) {
    const auto next = std::next(nearest);
    if (next != known.end() && 2 * rank > nearest->first + next->first) nearest = next;
    scores.push_back(*nearest->second);
  }
  return scores;
}

}  // namespace onnxtune::eval
