#pragma once

#include <functional>
#include <span>
#include <vector>

namespace onnxtune::data {

struct MelScale {
  size_t rate = 0;
  size_t window = 0;  ///< Samples in a frame.
  size_t bands = 0;
  double highest = 0;  ///< In hertz.
};

/// Fills `frame` with the samples of the frame of that number.
using FillFrame = std::function<void(size_t number, std::span<float> frame)>;

/// The power of each frame under a Hann window, in Slaney's mel bands: [bands, frames].
std::vector<float> mel_power(const MelScale& scale, size_t frames, const FillFrame& fill);

}  // namespace onnxtune::data
