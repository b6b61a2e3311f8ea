#pragma once

#include <functional>

#include "tasks/infer.h"

// State is an output that is fed back to an input. It is judged by what it leads to.

namespace onnxtune::tasks {

/// Whether an output has the form of state, so that it is not to be taken for an answer.
bool may_be_state(const Signature& signature, size_t output);

/// The input that an output is fed back to, if their names or the user say so. Throws InputError if
/// the user does, and no input fits.
std::optional<size_t> state_input(const Signature& signature, const TaskOptions& options,
                                  size_t output);

using RunStep = std::function<Tensors(const Tensors& feed)>;

/// Empty unless `run` takes its own state back, and gives floats to judge it by.
Recurrence find_recurrence(const Signature& signature, const TaskOptions& options,
                           const Tensors& feed, const RunStep& run);

/// Adds to Task::outputs what later_steps() gives. Throws InputError if the samples are streams,
/// and not all of their state is fed back.
void add_later_outputs(const TaskEvidence& evidence, Task& task);

/// Runs a few more steps from `outputs`, with the other inputs as they are in `feed`. Returns what
/// each of Recurrence::led_to was in those. For a stream that is one step, on the frames that
/// follow; and then come the same outputs over the whole clip, from empty state.
Tensors later_steps(const Recurrence& recurrence, const data::Example& example, Tensors feed,
                    const Tensors& outputs, const RunStep& run);

}  // namespace onnxtune::tasks
