#include "data/missing_values.h"

#include <algorithm>
#include <cmath>

namespace onnxtune::data {
namespace {

/// A mask may pass through to the scores, but not over all of them.
bool is_sound_output(const Tensor& output) {
  if (all_finite(output)) return true;
  const std::vector<long double> values = numbers_of(output);
  return std::ranges::all_of(values, [](long double value) { return value < INFINITY; }) &&
         std::ranges::any_of(values, [](long double value) { return value > -INFINITY; });
}

bool gives_sound_outputs(const Tensors& feed, const RunReference& run) {
  const Tensors outputs = outputs_if_taken(run, feed).value_or(Tensors());
  // Integers cannot show that they came from NaN.
  return std::ranges::any_of(outputs, is_floating, &Tensor::type) &&
         std::ranges::all_of(outputs, is_sound_output);
}

}  // namespace

std::optional<Tensors> outputs_if_taken(const RunReference& run, const Tensors& feed) {
  try {
    return run(feed);
  } catch (const EngineError&) {
    return std::nullopt;
  }
}

void check_missing_values(const Tensors& feed, std::span<const ValueInfo> inputs,
                          const RunReference& run) {
  const size_t odd = std::ranges::find_if_not(feed, all_finite) - feed.begin();
  if (odd == feed.size() || (run && gives_sound_outputs(feed, run))) return;
  throw input_error("input '{}' holds NaN or infinity{}", inputs[odd].name,
                    run ? ", and the model gives no finite scores for it" : "");
}

}  // namespace onnxtune::data
