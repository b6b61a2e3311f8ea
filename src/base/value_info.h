#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace onnxtune::inline base {

struct Dim {
  int64_t size = -1;  ///< Negative when only known at run time.
  std::string symbol;
  std::string denotation;

  bool fixed() const { return size >= 0; }
  bool allows(int64_t actual) const { return !fixed() || size == actual; }
};

/// What the codes of an integer input or output stand for: (code - zero_point) * scale.
struct Quantization {
  double scale = 1;
  int64_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

/// What a graph declares about an input or an output.
struct ValueInfo {
  std::string name;
  DataType type = DataType::kUndefined;      ///< Undefined unless the value is a tensor.
  std::optional<std::vector<Dim>> dims;      ///< Nothing if even the rank is unknown.
  std::string extras;                        ///< The fields that we do not model, still encoded.
  std::optional<Quantization> quantization;  ///< Only in a Signature.
  bool is_container = false;  ///< It is declared as a sequence, a map or an optional value.

  bool allows(const Shape& shape) const;
  /// Whether the rank and every size are known.
  bool is_fixed() const;
  /// Negative for a size that is not known; empty if the rank is not.
  Shape sizes() const;
};

/// What a model takes and gives, in order.
struct Signature {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

/// "float32 [batch, 3, 224, 224]".
std::string describe(const ValueInfo& info);

/// The codes for `values`, if those are floats and `input` is quantized; or else `values`.
Tensor quantized_for(const ValueInfo& input, const Tensor& values);
/// The floats that `codes` stand for, or `codes` if there is no quantization.
Tensor dequantized(const Tensor& codes, const std::optional<Quantization>& quantization);

std::vector<Dim> fixed_dims(const Shape& shape);
std::vector<std::string> value_names(std::span<const ValueInfo> values);

}  // namespace onnxtune::inline base
