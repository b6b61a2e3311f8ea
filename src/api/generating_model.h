#pragma once

#include "api/source_model.h"
#include "diff/diff_model.h"

namespace onnxtune::api {

/// Makes `model` stand for all the graphs of a driven source. With an encoder, its output is the
/// tokens that it generates; without, the logits of the sample's.
void compare_as_generator(diffing::DiffModel& model, const SourceModel& source,
                          const DataOptions& options);

/// The same for `run`: what a driven source takes and gives, and a session of that.
Signature generator_signature(const SourceModel& source);
std::unique_ptr<engine::Session> load_generator(const SourceModel& source,
                                                const engine::Engine& engine, int threads);
/// Of such a session's outputs; nothing without an encoder and a tokenizer.
std::optional<std::string> generated_text(const SourceModel& source, const Tensors& outputs);

}  // namespace onnxtune::api
