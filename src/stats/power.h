#pragma once

#include <algorithm>
#include <cmath>

namespace onnxtune::stats {

/// The SQNR that stands for "no noise at all", since JSON has no infinity.
constexpr double kExactDb = 300;

/// A value of at least this size that both models give exactly is a mask's filler, and no signal.
constexpr float kMaskSize = 1e4F;

/// Noise over signal as an SQNR, within +-kExactDb.
inline double to_db(double noise_ratio) {
  return std::clamp(-10 * std::log10(noise_ratio), -kExactDb, kExactDb);
}
inline double from_db(double sqnr) { return std::pow(10, -sqnr / 10); }

/// Sums of squares: of the reference's values, and of the differences from them.
struct Power {
  double signal = 0;
  double noise = 0;

  Power& operator+=(const Power& other) {
    signal += other.signal;
    noise += other.noise;
    return *this;
  }
  /// Noise over signal, capped so that it can be summed and stored.
  double ratio() const { return noise == 0 ? 0 : std::min(noise / signal, 1e30); }
};

}  // namespace onnxtune::stats
