#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/value_info.h"

namespace onnxtune::data {

/// Gives the reference model's outputs for a feed. It is called from several threads.
using RunReference = std::function<Tensors(const Tensors& feed)>;

/// Nothing if the engine refuses the feed.
std::optional<Tensors> outputs_if_taken(const RunReference& run, const Tensors& feed);

/// NaN may stand for a missing value that the model fills, and minus infinity for a mask. Throws
/// InputError if the feed holds either, unless the outputs of `run`, which may be null, show that
/// the model takes it.
void check_missing_values(const Tensors& feed, std::span<const ValueInfo> inputs,
                          const RunReference& run);

}  // namespace onnxtune::data
