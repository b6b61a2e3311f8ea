#pragma once

#include "api/diff_setup.h"

namespace onnxtune::api {

/// `eval` of models that generate text; nothing if the first does not.
std::optional<EvalResult> evaluate_generators(DiffSetup& setup, const EvalOptions& options,
                                              exec::Context& context);

}  // namespace onnxtune::api
