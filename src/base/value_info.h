#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace onnxtune {

struct Dim {
  int64_t size = -1;  ///< Negative when only known at run time.
  std::string symbol;
  std::string denotation;

  bool fixed() const { return size >= 0; }
  bool allows(int64_t actual) const { return !fixed() || size == actual; }
};

/// What a graph declares about an input or an output.
struct ValueInfo {
  std::string name;
  DataType type = DataType::kUndefined;  ///< Undefined unless the value is a tensor.
  std::optional<std::vector<Dim>> dims;  ///< Nothing if even the rank is unknown.
  std::string extras;                    ///< The fields that we do not model, still encoded.

  bool allows(const Shape& shape) const;
};

/// What a model takes and gives, in order.
struct Signature {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

/// "float32 [batch, 3, 224, 224]".
std::string describe(const ValueInfo& info);

std::vector<Dim> fixed_dims(const Shape& shape);

}  // namespace onnxtune
