#pragma once

#include "formats/encode.h"

namespace onnxtune::formats {

/// calibrate() and then encode(), through the executor's cache. Hessians are too large to send to
/// every rank, so each layer is rounded where its own is, and only the codes travel.
Encodings calibrate_and_encode(const quant::Network& network, const SearchSpace& space,
                               const data::Dataset& data, const quant::CalibrationOptions& options,
                               const engine::Engine& engine, exec::Executor& executor,
                               exec::Warnings& warnings);

/// The journal's keys for the Hessians begin with this. They are large, and no longer needed once
/// every layer is rounded.
constexpr std::string_view kHessianPrefix = "hessian/";

}  // namespace onnxtune::formats
