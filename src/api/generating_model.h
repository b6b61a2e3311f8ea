#pragma once

#include "api/source_model.h"
#include "diff/diff_model.h"

namespace onnxtune::api {

/// Makes `model` stand for all the graphs of a driven source. With an encoder, its output is the
/// tokens that it generates; without, the logits of the sample's.
void compare_as_generator(diffing::DiffModel& model, const SourceModel& source);

}  // namespace onnxtune::api
