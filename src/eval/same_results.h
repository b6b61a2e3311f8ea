#pragma once

#include "engine/engine.h"

// For checking that a rewritten graph computes what it did.

namespace onnxtune::eval {

/// Reordered float arithmetic stays well above this.
constexpr double kSameDb = 60;

/// They outlive the session's memory.
std::vector<Tensors> results_of(const engine::Session& session, const std::vector<Tensors>& feeds);

/// The SQNR of the worst float output.
double worst_db(const std::vector<Tensors>& expected, const std::vector<Tensors>& actual);

/// A batch of the feed and its mirror image, whose masks hide both its ends. With a fixed batch
/// size, the feed with such masks. The model may refuse it.
Tensors padded_batch(std::span<const ValueInfo> inputs, const Tensors& feed);

}  // namespace onnxtune::eval
