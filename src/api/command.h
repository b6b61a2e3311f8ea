#pragma once

#include "base/team.h"
#include "engine/engine.h"
#include "onnxtune/onnxtune.h"

// What every public function does around its work.

namespace onnxtune {

struct CommandTraits {
  bool mpi = false;               ///< See TuneOptions::mpi.
  std::string_view when_stopped;  ///< What the user can do then.
};

/// Gives `work` its context, and turns a stop into a result.
Result carry_out(const CommonOptions& options, const CommandTraits& traits,
                 const std::function<Result(Context&)>& work);

Result stopped_result(const Context& context, const std::string& failure);

/// Throws InputError if the ranks differ in their version, their CPU's instructions, the `models`
/// or any of the engines, whose int8 arithmetic is also tried. A null engine is one that did not
/// start.
void require_alike_ranks(Context& context, const Json& models,
                         std::span<const Engine* const> engines);

}  // namespace onnxtune
