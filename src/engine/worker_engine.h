#pragma once

#include "engine/spec.h"
#include "engine/worker_pool.h"

namespace onnxtune {

/// An engine in child processes. The first is started now.
std::shared_ptr<const Engine> worker_engine(WorkerLaunch launch, Warnings& warnings);

}  // namespace onnxtune
