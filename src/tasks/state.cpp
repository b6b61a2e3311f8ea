#include "tasks/state.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "data/state_names.h"

namespace onnxtune::tasks {
namespace {

using data::is_named_as_state;

constexpr size_t kLaterSteps = 3;

bool has_same_form(const ValueInfo& input, const ValueInfo& output) {
  const auto may_be_equal = [](const Dim& first, const Dim& second) {
    return !second.fixed() || first.allows(second.size);
  };
  return input.type == output.type && (!input.dims || !output.dims ||
                                       std::ranges::equal(*input.dims, *output.dims, may_be_equal));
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

/// Runs `steps` steps, the first on `feed`. Returns what each of Recurrence::led_to was in them.
Tensors run_steps(const Recurrence& recurrence, Tensors feed, size_t steps, const RunStep& run,
                  const std::function<void(size_t step, Tensors& feed)>& prepare) {
  std::vector<std::vector<float>> values(recurrence.led_to.size());
  for (size_t step = 0; step < steps; ++step) {
    if (prepare) prepare(step, feed);
    const Tensors outputs = run(feed);
    for (const auto& [output, input] : recurrence.links) feed[input] = outputs[output];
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

/// Otherwise a stream would silently be judged on single steps.
void require_links(const TaskEvidence& evidence, const data::Stream& stream) {
  const std::vector<Recurrence::Link> links = links_of(evidence.signature, evidence.hints.options);
  for (const size_t input : stream.states) {
    if (std::ranges::contains(links, input, &Recurrence::Link::input)) continue;
    throw input_error("no output is named as the state for input '{}'; give @role OUTPUT=state",
                      evidence.signature.inputs[input].name);
  }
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

void add_later_outputs(const TaskEvidence& evidence, Task& task) {
  const auto add = [&](std::string_view when) {
    for (const size_t output : task.recurrence.led_to) {
      task.outputs.push_back(
          {text("{} {}", evidence.signature.outputs[output].name, when), DataType::kFloat});
    }
  };
  add("in later steps");
  const data::Example first = evidence.example(0);
  if (!first.read_stream) return;
  require_links(evidence, first.read_stream());
  add("over whole clips");
  task.classifier.problem = "the outputs of a stream are judged as values";
}

Tensors later_steps(const Recurrence& recurrence, const data::Example& example, Tensors feed,
                    const Tensors& outputs, const RunStep& run) {
  if (recurrence.led_to.empty()) return {};
  for (const auto& [output, input] : recurrence.links) feed[input] = outputs[output];
  if (!example.read_stream) return run_steps(recurrence, std::move(feed), kLaterSteps, run, {});

  const data::Stream stream = example.read_stream();
  feed[stream.input] = stream.after_feed;
  Tensors later = run_steps(recurrence, std::move(feed), 1, run, {});
  const auto take_frame = [&](size_t step, Tensors& next) {
    next[stream.input] = stream.frames[step];
  };
  const Tensors whole =
      run_steps(recurrence, stream.first_feed, stream.frames.size(), run, take_frame);
  later.insert(later.end(), whole.begin(), whole.end());
  return later;
}

}  // namespace onnxtune::tasks
