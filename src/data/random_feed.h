#pragma once

#include <map>
#include <span>

#include "base/value_info.h"

namespace onnxtune::data {

/// Large enough for the kernels and pools of most networks.
constexpr int64_t kMadeUpSize = 32;

/// Made-up values for a model's inputs: floats from -1 to 1, bytes of any value, and other integers
/// 0 or 1, which most indices allow. Each symbolic dimension is `unknown_size`, but a first one
/// is 1. Throws InputError for an input that is not a numeric tensor of known rank.
Tensors random_feed(std::span<const ValueInfo> inputs, uint64_t seed, int64_t unknown_size);

/// The same, but an image has patches of every size, as photographs do. A network averages white
/// noise away, and so gives much the same answer to all of it.
Tensors lifelike_feed(std::span<const ValueInfo> inputs, uint64_t seed);

/// Bounds by the name of a type, such as "float32". A type that is left out has its defaults.
struct TypeBounds {
  std::map<std::string, double> lower;
  std::map<std::string, double> upper;
};

/// Uniform values for inputs of any type, with both bounds included. A bool is true where a whole
/// number so drawn is 0 or more, and a string is such a number's digits. Throws InputError for a
/// size that is not known, or for bounds that a type cannot have.
Tensors bounded_feed(std::span<const ValueInfo> inputs, const TypeBounds& bounds, uint64_t seed);

}  // namespace onnxtune::data
