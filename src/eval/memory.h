#pragma once

#include <functional>
#include <optional>

#include "engine/engine.h"
#include "exec/executor.h"

namespace onnxtune::eval {

/// The resident bytes that a model adds to this process.
struct Memory {
  size_t loaded = 0;
  size_t peak = 0;  ///< While it loads.
};

/// Calls `load`, unless the journal has `key`. Nothing for an engine in another process, or on
/// another device. Nothing else of ours may run meanwhile.
std::optional<Memory> measure_memory(const std::function<std::unique_ptr<engine::Session>()>& load,
                                     const engine::Engine& engine, const std::string& key,
                                     exec::Executor& executor);

}  // namespace onnxtune::eval
