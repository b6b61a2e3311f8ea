#pragma once

#include "quant/encode.h"

namespace onnxtune {

/// calibrate() and then encode(), for a run that can be resumed: both go to the context's journal,
/// and what is there already is not done again. It calibrates `unrestricted`, since
/// forbidding formats must not change what calibration watches, and encodes `restricted`.
Encodings prepare(const Network& unrestricted, const Network& restricted, const Dataset& data,
                  Calibration method, const Engine& engine, Context& context);

/// The journal's keys for the Gram matrices begin with this. They are large, and no longer needed
/// once every layer is rounded.
constexpr std::string_view kMomentsPrefix = "moments/";

}  // namespace onnxtune
