#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "onnxtune/options.h"

// What each format is like. See docs/formats.md.

#pragma GCC visibility push(default)
namespace onnxtune {

enum class Arithmetic : std::uint8_t {
  kStaticInteger,   ///< Activations have calibrated ranges, and neighbours share them (Q/DQ).
  kDynamicInteger,  ///< Each layer finds the range of its input as it runs.
  kBlockInteger,    ///< Weights stay packed, and each block of the input is rounded as it runs.
  kBlockFloat,      ///< Weights stay packed, and are unpacked a few at a time.
  kHalf,
  kFloat,
};

struct FormatInfo {
  std::string_view name;
  int bits = 32;  ///< Of a weight, without its scales; rounded, where it is no whole number.
  Arithmetic arithmetic = Arithmetic::kFloat;
  bool by_default = true;   ///< Whether `tune` tries it on any model without being asked.
  bool mixes_rows = false;  ///< Whether a sample's result depends on the rest of its batch.
  int activation_bits = 8;  ///< In static integer arithmetic.

  bool computes_in_integers() const { return arithmetic <= Arithmetic::kBlockInteger; }
  /// Whether its weights stay as small in memory as in the file, in blocks with a scale each.
  bool is_block() const {
    return arithmetic == Arithmetic::kBlockInteger || arithmetic == Arithmetic::kBlockFloat;
  }
  /// Whether only the file gets smaller.
  bool is_weight_only() const { return arithmetic == Arithmetic::kFloat && bits < 32; }
  /// Whether its codes do not fill whole bytes, so that a runtime unpacks them as it loads.
  bool is_packed() const { return bits % 8 != 0 && !is_block(); }
};

const FormatInfo& info_of(Format format);

/// Every format but fp32: by arithmetic, and then from the most bits to the fewest.
const std::vector<Format>& quantized_formats();

}  // namespace onnxtune
#pragma GCC visibility pop
