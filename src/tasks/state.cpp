#include "tasks/state.h"

#include <algorithm>
#include <regex>

#include "base/text.h"

namespace onnxtune::tasks {
namespace {

bool has_same_form(const ValueInfo& input, const ValueInfo& output) {
  const auto may_be_equal = [](const Dim& first, const Dim& second) {
    return !second.fixed() || first.allows(second.size);
  };
  return input.type == output.type && (!input.dims || !output.dims ||
                                       std::ranges::equal(*input.dims, *output.dims, may_be_equal));
}

/// Such as next_state, hidden_out, recurrent_in, cache.0, hn or c_0.
bool is_named_as_state(const ValueInfo& value) {
  static const std::regex names(
      "state|hidden|recurrent|rnn|lstm|gru|memory|cache|past|present|"
      "(^|[^a-z])[hc][nxt]?($|[^a-z])");
  return std::regex_search(lower_case(value.name.substr(0, 256)), names);
}

}  // namespace

bool is_state(const Signature& signature, size_t output) {
  if (signature.inputs.size() < 2 || signature.outputs.size() < 2) return false;
  const ValueInfo& given = signature.outputs[output];
  // Scores have the shape of an input where that masks them, but are then of rank 2.
  return std::ranges::any_of(signature.inputs, [&](const ValueInfo& input) {
    const bool has_layers_axis = input.sizes().size() > 2 && given.sizes().size() > 2;
    return has_same_form(input, given) &&
           (has_layers_axis || (is_named_as_state(input) && is_named_as_state(given)));
  });
}

}  // namespace onnxtune::tasks
