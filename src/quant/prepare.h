#pragma once

#include "quant/encode.h"

namespace onnxtune {

/// calibrate() and then encode(), for a run that can be resumed: both go to the context's journal,
/// and what is there already is not done again. `restrict` is called between the two, since
/// forbidding formats must not change what calibration watches.
Encodings prepare(Network& network, const Dataset& data, const Engine& engine, Context& context,
                  const std::function<void(Network&)>& restrict);

/// The journal's keys for the Gram matrices begin with this. They are large, and no longer needed
/// once every layer is rounded.
constexpr std::string_view kMomentsPrefix = "moments/";

}  // namespace onnxtune
