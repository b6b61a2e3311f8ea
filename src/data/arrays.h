#pragma once

#include "base/stored_array.h"
#include "base/value_info.h"

// Which array goes to which input. Each of these throws InputError.

namespace onnxtune::data {

using ArrayTypes = std::map<std::string, DataType>;

/// The name of each input's array.
std::vector<std::string> keys_of_inputs(ArrayTypes types, std::span<const ValueInfo> inputs);

struct MatchedArrays {
  std::vector<StoredArray> for_inputs;
  std::optional<StoredArray> labels;  ///< Called labels, label or y.
};

/// Of a .npy or .npz file, which its errors name.
MatchedArrays match_arrays(const fs::path& path, std::span<const ValueInfo> inputs);

/// False for other targets of that many samples, such as a regression's, masks or sounds.
bool may_be_classes(const Tensor& array, size_t samples);

/// Adds the batch axis if that is all that is missing, and converts the type.
Tensor as_input(Tensor array, const ValueInfo& input);

InputError wrong_shape(const ValueInfo& input, const Shape& shape);

}  // namespace onnxtune::data
