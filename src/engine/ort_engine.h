#pragma once

#include <string_view>

#include "engine/engine.h"
#include "engine/spec.h"

namespace onnxtune::engine {

/// The configuration entry that lists the passes to skip, with semicolons between them.
constexpr const char* kDisabledPasses = "optimization.disable_specified_optimizers";
/// The pass that quantizes, per tensor, a float layer between a DequantizeLinear and a
/// QuantizeLinear.
constexpr const char* kRequantizing = "WeightBiasQuantization";

/// Empty fields leave ONNX Runtime's defaults.
struct OrtSettings {
  std::string level;  ///< "none", "basic" or "extended".
  std::string provider;
  std::map<std::string, std::string> provider_options;
  std::map<std::string, std::string> config;
  std::vector<std::string> shown;  ///< The settings as the description gives them.
  /// If set, what this makes of a Model or an ONNX file runs in its place. Packages are left alone.
  graph::Model (*rewrite)(graph::Model) = nullptr;
};

/// Throws InputError for a value that makes no sense, or a provider that this build lacks.
OrtSettings ort_settings(const EngineSpec& spec);

std::shared_ptr<const Engine> ort_engine(OrtSettings settings,
                                         std::function<void(std::string_view)> log);

/// Throws InputError if the settings disable a pass that ONNX Runtime does not have, which the
/// runtime itself would ignore.
void check_disabled_passes(const OrtSettings& settings);

/// Whether the linked ONNX Runtime has a session configuration entry of that name.
bool is_ort_config_key(std::string_view key);

}  // namespace onnxtune::engine
