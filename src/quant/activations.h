#pragma once

#include <string>

#include "graph/wiring.h"

namespace onnxtune::quant {

using Activation = double (*)(double);

inline double identity(double x) { return x; }

/// The SiLU, hard swish or GELU that is all that reads `tensor`, or the identity. Those three give
/// nearly zero for any very negative value, so a range need not reach such values.
Activation activation_after(const graph::Graph& graph, const graph::Wiring& wiring,
                            const std::string& tensor);

}  // namespace onnxtune::quant
