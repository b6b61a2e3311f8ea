#pragma once

#include "formats/encode.h"

namespace onnxtune {

/// calibrate() and then encode(), through the executor's cache. Hessians are too large to send to
/// every rank, so each layer is rounded where its own is, and only the codes travel.
Encodings calibrate_and_encode(const Network& network, const SearchSpace& space,
                               const Dataset& data, const CalibrationOptions& options,
                               const Engine& engine, Executor& executor, Warnings& warnings);

/// The journal's keys for the Hessians begin with this. They are large, and no longer needed once
/// every layer is rounded.
constexpr std::string_view kHessianPrefix = "hessian/";

}  // namespace onnxtune
