#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace onnxtune::quant {

struct Bounds {
  float low = -INFINITY;
  float high = INFINITY;
};

/// An activation's uint8 quantization parameters: value = (code - zero_point) * scale. As int8, its
/// codes are 128 less.
struct QuantParams {
  float scale = 1;
  uint8_t zero_point = 0;

  /// For a range, widened to hold zero exactly. An empty range gets one of width 1.
  /// With `symmetric`, zero is at the middle code.
  static QuantParams covering(float low, float high, bool symmetric = false) {
    if (symmetric) {
      const double reach = std::max({-low, high, 0.0F});
      return {static_cast<float>(reach < 1e-15 ? 1.0 / 255 : reach / 127), 128};
    }
    const double bottom = std::min(low, 0.0F);
    const double width = std::max(high, 0.0F) - bottom;
    const double step = width < 1e-15 ? 1.0 / 255 : width / 255;
    return {static_cast<float>(step), static_cast<uint8_t>(std::lround(-bottom / step))};
  }

  /// QuantizeLinear: ties go to the even code.
  uint8_t quantize(float value) const {
    const float code = std::nearbyint(value / scale) + static_cast<float>(zero_point);
    return static_cast<uint8_t>(std::clamp(code, 0.0F, 255.0F));
  }

  /// DequantizeLinear.
  float dequantize(uint8_t code) const { return static_cast<float>(code - zero_point) * scale; }

  bool operator==(const QuantParams&) const = default;
};

}  // namespace onnxtune::quant
