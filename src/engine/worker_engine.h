#pragma once

#include "engine/spec.h"
#include "engine/worker_pool.h"

namespace onnxtune {

/// An engine in child processes. The first is started now.
std::shared_ptr<const Engine> worker_engine(WorkerLaunch launch, Warnings& warnings);

/// Sets `launch` up to start the engine's adapter. Throws EngineError if there is no Python.
void prepare_adapter(const EngineSpec& spec, WorkerLaunch& launch);

}  // namespace onnxtune
