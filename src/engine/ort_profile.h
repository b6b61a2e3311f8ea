#pragma once

#include "engine/engine.h"

namespace onnxtune::engine {

/// ONNX Runtime writes names into its profile unescaped. This gives every node and value a name
/// that JSON can hold as it is, and that read_profile() turns back.
graph::Model with_plain_names(graph::Model model);

/// Each node's least total in any one run, which leaves out warming up and interruptions.
std::vector<NodeTime> read_profile(const fs::path& path);

}  // namespace onnxtune::engine
