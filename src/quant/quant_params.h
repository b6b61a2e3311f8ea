#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace onnxtune::quant {

struct Bounds {
  float low = -INFINITY;
  float high = INFINITY;
};

constexpr int kNarrowBits = 8;
constexpr int kWideBits = 16;

/// An activation's quantization parameters: value = (code - zero_point) * scale, with unsigned
/// codes. In a signed type, the codes are half their range less.
struct QuantParams {
  float scale = 1;
  uint16_t zero_point = 0;
  int bits = kNarrowBits;

  /// For a range, widened to hold zero exactly. An empty range gets one of width 1.
  /// With `symmetric`, zero is at the middle code.
  static QuantParams covering(float low, float high, bool symmetric = false,
                              int bits = kNarrowBits) {
    const double top = QuantParams{.bits = bits}.top();
    if (symmetric) {
      const double reach = std::max({-low, high, 0.0F});
      return {static_cast<float>(reach < 1e-15 ? 1 / top : reach / std::floor(top / 2)),
              static_cast<uint16_t>(std::ceil(top / 2)), bits};
    }
    const double bottom = std::min(low, 0.0F);
    const double width = std::max(high, 0.0F) - bottom;
    const double step = width < 1e-15 ? 1 / top : width / top;
    return {static_cast<float>(step), static_cast<uint16_t>(std::lround(-bottom / step)), bits};
  }

  /// The highest code.
  uint16_t top() const { return bits == kWideBits ? UINT16_MAX : UINT8_MAX; }

  /// Those of 16 bits that hold each value of these exactly.
  QuantParams widened(bool symmetric) const {
    if (bits == kWideBits) return *this;
    const int factor = symmetric ? 256 : 257;
    return {scale / static_cast<float>(factor), static_cast<uint16_t>(zero_point * factor),
            kWideBits};
  }

  /// QuantizeLinear: ties go to the even code.
  uint16_t quantize(float value) const {
    const float code = std::nearbyint(value / scale) + static_cast<float>(zero_point);
    return static_cast<uint16_t>(std::clamp(code, 0.0F, static_cast<float>(top())));
  }

  /// DequantizeLinear.
  float dequantize(uint16_t code) const { return static_cast<float>(code - zero_point) * scale; }

  bool operator==(const QuantParams&) const = default;
};

}  // namespace onnxtune::quant
