#pragma once

#include "report/diff_record.h"

namespace onnxtune {

/// The fields that --layers and --reduce give a comparison; null without them. `reduced` is the
/// folder of the sub-model, if there is one.
Json layers_json(const PairFindings& pair, const BridgedDataset& samples, const fs::path& reduced);

}  // namespace onnxtune
