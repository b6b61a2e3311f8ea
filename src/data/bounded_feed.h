#pragma once

#include <map>
#include <span>

#include "base/value_info.h"

namespace onnxtune {

/// Bounds by the name of a type, such as "float32". A type that is left out has its defaults.
struct TypeBounds {
  std::map<std::string, double> lower;
  std::map<std::string, double> upper;
};

/// Uniform values for inputs of any type, with both bounds included. A bool is true where a whole
/// number so drawn is 0 or more, and a string is such a number's digits. Throws InputError for a
/// size that is not known, or for bounds that a type cannot have.
Tensors bounded_feed(std::span<const ValueInfo> inputs, const TypeBounds& bounds, uint64_t seed);

}  // namespace onnxtune
