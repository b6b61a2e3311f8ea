#include "data/audio/spectrum.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

namespace onnxtune::data {
namespace {

// Slaney's scale is linear up to a knee, and logarithmic above it.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;

double mels_per_log_hertz() { return 27 / std::log(6.4); }

double to_mel(double hertz) {
  return hertz < kKneeHertz ? hertz * kKneeMel / kKneeHertz
                            : kKneeMel + std::log(hertz / kKneeHertz) * mels_per_log_hertz();
}

double to_hertz(double mel) {
  return mel < kKneeMel ? mel * kKneeHertz / kKneeMel
                        : kKneeHertz * std::exp((mel - kKneeMel) / mels_per_log_hertz());
}

struct BandWeight {
  size_t band = 0;
  size_t bin = 0;
  float weight = 0;
};

/// Triangles of equal area, without their zeros.
std::vector<BandWeight> band_weights(const MelScale& scale) {
  const double step = to_mel(scale.highest) / static_cast<double>(scale.bands + 1);
  const auto edge = [&](size_t number) { return to_hertz(step * static_cast<double>(number)); };
  std::vector<BandWeight> weights;
  for (size_t band = 0; band < scale.bands; ++band) {
    const double low = edge(band);
    const double peak = edge(band + 1);
    const double high = edge(band + 2);
    for (size_t bin = 0; bin <= scale.window / 2; ++bin) {
      const double hertz =
          static_cast<double>(bin * scale.rate) / static_cast<double>(scale.window);
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      if (height > 0) weights.push_back({band, bin, static_cast<float>(2 * height / (high - low))});
    }
  }
  return weights;
}

std::vector<float> hann_window(size_t size) {
  std::vector<float> window;
  for (size_t i = 0; i < size; ++i) {
    const double sine =
        std::sin(std::numbers::pi * static_cast<double>(i) / static_cast<double>(size));
    window.push_back(static_cast<float>(sine * sine));
  }
  return window;
}

}  // namespace

std::vector<float> mel_power(const MelScale& scale, size_t frames, const FillFrame& fill) {
  const std::vector<BandWeight> weights = band_weights(scale);
  const std::vector<float> window = hann_window(scale.window);
  Eigen::FFT<float> fft;
  fft.SetFlag(Eigen::FFT<float>::HalfSpectrum);
  std::vector<float> frame(scale.window);
  std::vector<std::complex<float>> bins(scale.window);
  std::vector<float> power(scale.bands * frames);
  for (size_t number = 0; number < frames; ++number) {
    fill(number, frame);
    for (size_t i = 0; i < frame.size(); ++i) frame[i] *= window[i];
    fft.fwd(bins.data(), frame.data(), std::ssize(frame));
    for (const auto& [band, bin, weight] : weights)
      power[band * frames + number] += weight * std::norm(bins[bin]);
  }
  return power;
}

}  // namespace onnxtune::data
