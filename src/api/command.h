#pragma once

#include "exec/context.h"
#include "exec/team.h"
#include "onnxtune/onnxtune.h"

// What every public function does around its work.

namespace onnxtune {

struct CommandTraits {
  bool mpi = false;               ///< See TuneOptions::mpi.
  std::string_view when_stopped;  ///< What the user can do then.
};

/// Gives `work` its context, turns a stop into a result, and settles the outcome on every rank.
Result carry_out(const CommonOptions& options, const CommandTraits& traits,
                 const std::function<Result(Context&)>& work);

Result stopped_result(const Context& context, const std::string& failure);

}  // namespace onnxtune
