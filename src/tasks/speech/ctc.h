#pragma once

#include "tasks/infer.h"

namespace onnxtune::tasks {

/// Sets Task::transcribe to greedy decoding, if the config names a CTC model and a vocab.json lies
/// beside it. Throws InputError if that is malformed.
void find_ctc_decoding(const data::ModelConfig& config, Task& task);

}  // namespace onnxtune::tasks
