#include "tasks/state.h"

#include <algorithm>
#include <regex>
#include <tuple>

#include "base/text.h"
#include "tasks/infer.h"

namespace onnxtune::tasks {
namespace {

constexpr size_t kLaterSteps = 3;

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

/// How many of the letters of one name the other has, in order. It tells `c0` from `h0` for `cn`.
size_t shared_letters(const std::string& first, const std::string& second) {
  std::vector<size_t> longest(second.size() + 1);
  for (const char letter : first.substr(0, 256)) {
    const std::vector<size_t> before = longest;
    for (size_t i = 0; i < second.size(); ++i)
      longest[i + 1] = letter == second[i] ? before[i] + 1 : std::max(before[i + 1], longest[i]);
  }
  return longest.back();
}

/// Each output in turn takes the free input whose name is most like its own, or else the first.
std::vector<Recurrence::Link> links_of(const Signature& signature, const TaskOptions& options) {
  std::vector<Recurrence::Link> links;
  for (size_t output = 0; output < signature.outputs.size(); ++output) {
    const ValueInfo& given = signature.outputs[output];
    const std::optional<Role> role = given_role(options, given);
    // A model's first output and its only input are data, even if they are called hidden states.
    if (role ? role != Role::kState : output == 0 || !is_named_as_state(given)) continue;
    std::optional<size_t> best;
    const auto fit = [&](size_t i) {
      const ValueInfo& input = signature.inputs[i];
      return std::tuple(is_named_as_state(input), i > 0, shared_letters(input.name, given.name));
    };
    for (size_t i = role || signature.inputs.size() > 1 ? 0 : 1; i < signature.inputs.size(); ++i) {
      const ValueInfo& input = signature.inputs[i];
      if (has_same_form(input, given) && (role || is_named_as_state(input)) &&
          !std::ranges::contains(links, i, &Recurrence::Link::input) &&
          (!best || fit(i) > fit(*best)))
        best = i;
    }
    if (best) {
      links.push_back({output, *best});
    } else if (role) {
      throw input_error("@role: '{}' is {}, and no input takes that back as state", given.name,
                        describe(given));
    }
  }
  return links;
}

}  // namespace

bool may_be_state(const Signature& signature, size_t output) {
  if (signature.inputs.size() < 2 || signature.outputs.size() < 2) return false;
  const ValueInfo& given = signature.outputs[output];
  // Scores have the shape of an input where that masks them, but are then of rank 2.
  return std::ranges::any_of(signature.inputs, [&](const ValueInfo& input) {
    const bool has_layers_axis = input.sizes().size() > 2 && given.sizes().size() > 2;
    return has_same_form(input, given) &&
           (has_layers_axis || (is_named_as_state(input) && is_named_as_state(given)));
  });
}

std::optional<size_t> state_input(const Signature& signature, const TaskOptions& options,
                                  size_t output) {
  for (const Recurrence::Link& link : links_of(signature, options)) {
    if (link.output == output) return link.input;
  }
  return std::nullopt;
}

Recurrence find_recurrence(const Signature& signature, const TaskOptions& options,
                           const Tensors& feed, const RunStep& run) {
  Recurrence found{links_of(signature, options)};
  if (found.links.empty()) return {};
  const Tensors outputs = run(feed);
  // A cache that grows needs its other inputs changed too.
  std::erase_if(found.links, [&](const Recurrence::Link& link) {
    return outputs[link.output].shape() != feed[link.input].shape();
  });
  for (size_t i = 0; i < outputs.size() && !found.links.empty(); ++i) {
    const ValueInfo& info = signature.outputs[i];
    if (is_floating(outputs[i].type()) && !state_input(signature, options, i) &&
        given_role(options, info) != Role::kIgnore)
      found.led_to.push_back(i);
  }
  return found.led_to.empty() ? Recurrence() : found;
}

Tensors later_steps(const Recurrence& recurrence, const data::Example& /*example*/, Tensors feed,
                    Tensors outputs, const RunStep& run) {
  std::vector<std::vector<float>> values(recurrence.led_to.size());
  for (size_t step = 0; step < kLaterSteps && !values.empty(); ++step) {
    for (const auto& [output, input] : recurrence.links) feed[input] = outputs[output];
    outputs = run(feed);
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor floats = convert(outputs[recurrence.led_to[i]], DataType::kFloat);
      values[i].insert(values[i].end(), floats.values<float>().begin(),
                       floats.values<float>().end());
    }
  }
  Tensors later;
  for (std::vector<float>& own : values) later.push_back(vector_tensor(std::move(own)));
  return later;
}

}  // namespace onnxtune::tasks
