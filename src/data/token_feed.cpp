#include "data/token_feed.h"

#include <functional>

#include "base/random.h"
#include "data/random_feed.h"

namespace onnxtune::data {
namespace {

int64_t cached_tokens(std::span<const ValueInfo> inputs) {
  for (const ValueInfo& input : inputs) {
    if (input.name.starts_with("past_key_values") && input.sizes().size() == 4)
      return input.sizes()[2];
  }
  return 0;
}

}  // namespace

Tensors token_feed(std::span<const ValueInfo> inputs, uint64_t seed, int64_t vocabulary) {
  Tensors feed = lifelike_feed(inputs, seed);
  Random random(seed);
  const int64_t past = cached_tokens(inputs);
  for (size_t i = 0; i < feed.size(); ++i) {
    const std::string& name = inputs[i].name;
    const auto count = static_cast<int64_t>(feed[i].size());
    const int64_t width = feed[i].rank() > 0 ? feed[i].shape().back() : 1;
    std::function<int64_t(int64_t)> value_at;
    if (name.ends_with("input_ids") && vocabulary > 0) {
      value_at = [&](int64_t) { return static_cast<int64_t>(random.below(vocabulary)); };
    } else if (name.ends_with("attention_mask")) {
      // A token that can attend to nothing has no defined result, so the padding is at the end.
      const int64_t padding = count > width ? std::max<int64_t>(width - past, 0) / 3 : 0;
      value_at = [=](int64_t at) { return at < count - padding ? 1 : 0; };
    } else if (name == "position_ids" || name == "cache_position") {
      value_at = [=](int64_t at) { return past + at % width; };
    } else if (name == "use_cache_branch") {
      value_at = [=](int64_t) { return past > 0 ? 1 : 0; };
    } else {
      continue;
    }
    std::vector<int64_t> values(count);
    for (int64_t at = 0; at < count; ++at) values[at] = value_at(at);
    feed[i] = convert(Tensor(feed[i].shape(), std::move(values)), inputs[i].type);
  }
  return feed;
}

}  // namespace onnxtune::data
