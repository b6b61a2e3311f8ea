#pragma once

#include "data/source.h"

namespace onnxtune {

/// One feed of a run, read when it is needed. Both functions throw InputError.
struct Case {
  std::string name;
  std::function<Tensors()> feed;
  /// Null unless outputs are stored with the inputs. Those of undefined type are not read.
  std::function<Tensors(std::span<const ValueInfo> outputs)> expected;
};

struct Cases {
  std::vector<Case> all;
  std::vector<fs::path> files;
  /// The inputs, with the shapes that the options give. The cases refer to it.
  std::shared_ptr<const Signature> signature;
};

/// Throws InputError for options that make no sense together.
void check_feed_options(const FeedOptions& options);

/// Throws InputError, also for an input that is no tensor.
Cases open_cases(const FeedOptions& options, Signature signature, uint64_t seed,
                 Warnings& warnings);

}  // namespace onnxtune
