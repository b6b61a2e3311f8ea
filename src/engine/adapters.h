#pragma once

#include "engine/spec.h"
#include "engine/worker_pool.h"

namespace onnxtune {

/// Sets `launch` up to start the engine's adapter. Throws EngineError if there is no Python.
void prepare_adapter(const EngineSpec& spec, WorkerLaunch& launch);

}  // namespace onnxtune
