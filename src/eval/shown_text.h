#pragma once

#include "eval/evaluator.h"
#include "tasks/changed_samples.h"

namespace onnxtune::eval {

/// What the float model and another one write for a sample.
struct ShownText {
  std::string prompt;  ///< Empty unless they continue a text.
  std::string reference;
  std::string own;
};

/// For the first few of `changed`; none unless the model transcribes or generates.
std::vector<ShownText> shown_texts(const Evaluator& evaluator, const engine::Session& float_session,
                                   const engine::Session& session,
                                   std::span<const tasks::ChangedSample> changed);

}  // namespace onnxtune::eval
