#pragma once

#include "engine/engine.h"
#include "exec/executor.h"
#include "formats/analyse.h"

// What an engine can run, found by experiment.

namespace onnxtune::tuning {

struct EngineProbe {
  const formats::Analysis& analysis;
  Format format;
  const Tensors& feed;
  const engine::Engine& engine;
  const engine::Engine& analyser;
};

/// Quantizes the network by the ranges of one feed, and runs each segment of `partitioner` on the
/// engine. Where one fails, it excludes the shortest stretches of nodes that still do. Returns how
/// many models it tried.
size_t probe_engine(const EngineProbe& request, target::Partitioner& partitioner,
                    exec::Executor& executor);

}  // namespace onnxtune::tuning
