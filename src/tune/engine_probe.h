#pragma once

#include "engine/engine.h"
#include "quant/device.h"

// What an engine can run, found by experiment.

namespace onnxtune {

struct ProbeRequest {
  const Network& network;
  Format format;
  const Tensors& feed;
  const Engine& engine;
  const Engine& analyser;
};

/// Quantizes the network by the ranges of one feed, and runs each segment of `partitioner` on the
/// engine. Where one fails, it excludes the shortest stretches of nodes that still do. Returns how
/// many models it tried.
size_t probe_engine(const ProbeRequest& request, Partitioner& partitioner, Context& context);

}  // namespace onnxtune
