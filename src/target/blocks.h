#pragma once

#include "target/shaped_model.h"

namespace onnxtune {

/// The nodes of each branch-and-merge block, in order: those that lie on a cycle together when the
/// direction of activations is ignored. Two blocks that only share a tensor are apart. In O(edges).
std::vector<std::vector<size_t>> find_blocks(const ShapedModel& model);

}  // namespace onnxtune
