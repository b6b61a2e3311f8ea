#pragma once

#include "diff/parts.h"
#include "exec/executor.h"

// Runs of consecutive links, loaded as they are with nothing inside them exposed. All is on the
// linked models' one sample.

namespace onnxtune::diffing {

/// The first prefix of the links on which the two sides differ.
struct Onset {
  size_t last = 0;   ///< The link that ends it.
  size_t worst = 0;  ///< The link that differs most among those that it hands on.
  tasks::Difference difference;
  double noise_before = 0;  ///< With one link less.
};

/// By bisection, for a noise above `bound`. Nothing if even the whole models stay below that.
std::optional<Onset> bisect_prefixes(const LinkedModels& models, double bound,
                                     exec::Executor& executor);

/// Sub-models of both sides that disagree.
struct Reduction {
  graph::Model first;
  graph::Model second;
  Tensors feed;      ///< For the second.
  Tensors expected;  ///< What the first gives, in the second's form.
  Tensors actual;
  std::vector<std::string> operations;  ///< The first one's.
};

/// The fewest links that end in `link` and have a noise above `bound` there.
std::optional<Reduction> reduce_to(const LinkedModels& models, size_t link, double bound,
                                   exec::Executor& executor);

}  // namespace onnxtune::diffing
