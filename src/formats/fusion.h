#pragma once

#include "engine/engine.h"
#include "formats/prepared.h"

namespace onnxtune::formats {

/// The int8 layers of a plan that the engine runs in float all the same, going by the graph that
/// it makes of the lowered model. None if it does not show that graph, or if the target is a
/// device with kernels of its own.
std::vector<size_t> unfused_layers(const quant::Network& network, const Encodings& encodings,
                                   const quant::Plan& plan, const engine::Engine& engine);

/// A file for a device has no barriers, so ONNX Runtime may quantize what the plan keeps in float.
void warn_of_requantized(const quant::Network& network, const quant::Plan& plan,
                         exec::Warnings& warnings);

/// Names those layers in a warning, so that no plan claims what does not run.
void warn_of_unfused(const Prepared& model, const quant::Plan& plan, const engine::Engine& engine,
                     exec::Warnings& warnings);

/// Forbids static integer arithmetic for the layers that the engine has no kernel for.
void forbid_unfused(Prepared& model, const engine::Engine& engine);

}  // namespace onnxtune::formats
