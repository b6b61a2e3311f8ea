#pragma once

#include "exec/executor.h"
#include "exec/warnings.h"
#include "exec/wire.h"

namespace onnxtune::exec {

/// What a command owns while it runs. Only api/ has one: a stage is given the parts that it needs.
struct Context {
  /// With a `wire`, the command runs on all its ranks, and only the first calls back.
  explicit Context(CommonOptions common = {}, Wire* wire = nullptr)
      : options(std::move(common)),
        warnings(wire && wire->rank() > 0 ? nullptr : options.on_warning),
        executor(options, warnings, wire) {}

  uint64_t seed() const { return options.seed.value_or(0); }

  CommonOptions options;
  Warnings warnings;
  Executor executor;
};

}  // namespace onnxtune::exec
