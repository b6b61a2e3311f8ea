#pragma once

#include <span>

#include "base/value_info.h"
#include "onnxtune/options.h"

namespace onnxtune::api {

/// Writes out the shorthands of --shape-info. The key `-1` stands for every input and `5-17` for
/// those numbers; each of them takes as many sizes as it has axes. A size of -1 is the model's own.
/// Throws InputError for a range that is past the inputs, or a -1 where the model has no size.
FeedOptions with_plain_shapes(FeedOptions options, std::span<const ValueInfo> inputs);

}  // namespace onnxtune::api
