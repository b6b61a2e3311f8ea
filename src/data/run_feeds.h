#pragma once

#include <vector>

#include "data/dataset.h"

// What `run` feeds a model: test sets, an archive, --data, or random values. Everything here throws
// InputError.

namespace onnxtune::data {

/// Refuses options that make no sense together.
void check_feed_options(const FeedOptions& options);

/// The inputs with the shapes of --shape-info. Refuses one that is no tensor.
std::vector<ValueInfo> inputs_to_feed(const FeedOptions& options, std::vector<ValueInfo> inputs);

/// `inputs` must outlive it. Stored outputs are the samples' truth.
Dataset open_feeds(const FeedOptions& options, std::span<const ValueInfo> inputs, uint64_t seed,
                   exec::Warnings& warnings);

}  // namespace onnxtune::data
