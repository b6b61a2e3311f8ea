#pragma once

#include <optional>
#include <set>
#include <string>

#include "quant/network.h"

namespace onnxtune::quant {

/// Which copies of a weight stay apart. Those that are kept in float always do.
struct Tying {
  /// Leave copies apart if one weight could not serve the integer kernels of all their readers.
  bool keeps_kernels = false;
  /// The layers that a stored plan names. A plan that names a copy was made with it apart.
  std::set<std::string> planned;
};

/// The network's model, with one weight in place of each set of equal or transposed copies in one
/// graph, and each table that is multiplied by through a Transpose stored transposed. Its results
/// are the same. Nothing if there are no such weights, or if the target limits the operators, which
/// a shared weight could take off its device.
std::optional<graph::Model> with_tied_weights(const Network& network, const Tying& tying);

}  // namespace onnxtune::quant
