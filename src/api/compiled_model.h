#pragma once

#include "engine/compiled_file.h"

// Which engine may load a compiled model. Each function throws InputError.

namespace onnxtune::api {

/// The engine that the file names, for when the user names none.
const std::string& own_engine(const engine::CompiledModel& model);

/// Refuses another engine or version, and warns of another CPU. It warns of other settings too, if
/// the user `chose_settings`.
void check_loader(const engine::CompiledModel& model, const engine::EngineTraits& loader,
                  bool chose_settings, exec::Warnings& warnings);

}  // namespace onnxtune::api
