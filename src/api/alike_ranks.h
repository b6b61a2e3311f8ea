#pragma once

#include "base/json.h"
#include "engine/engine.h"
#include "exec/context.h"

namespace onnxtune::api {

/// Throws InputError if the ranks differ in their version, their CPU's instructions, the `models`
/// or any of the engines, whose int8 arithmetic is also tried. A null engine is one that did not
/// start.
void require_alike_ranks(exec::Context& context, const Json& models,
                         std::span<const engine::Engine* const> engines);

}  // namespace onnxtune::api
