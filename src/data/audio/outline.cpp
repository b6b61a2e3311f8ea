#include "data/audio/outline.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/audio/spectrum.h"

namespace onnxtune::data {
namespace {

constexpr size_t kOutlineBands = 16;
constexpr size_t kOutlineTimes = 32;
constexpr size_t kFramesPerTime = 8;
constexpr size_t kOutlineWindow = 512;
/// Codecs differ in what they keep of fainter sounds.
constexpr float kFaintestPower = 1e-4F;
/// A band's mean tells of the voice and the microphone, which different clips share.
constexpr float kWeightOfTimbre = 0.25F;

/// Without the ends that hold a hundredth of the energy. A threshold would move with the noise.
std::span<const float> loud_part(std::span<const float> clip) {
  double total = 0;
  for (const double value : clip) total += value * value;
  const auto quiet_run = [&](auto sample, const auto& end) {
    size_t count = 0;
    for (double energy = 0; sample != end; ++sample, ++count) {
      energy += *sample * *sample;
      if (energy >= total / 200) break;
    }
    return count;
  };
  clip = clip.subspan(quiet_run(clip.begin(), clip.end()));
  return clip.first(clip.size() - quiet_run(clip.rbegin(), clip.rend()));
}

float mean_level(std::span<const float> values) {
  return std::accumulate(values.begin(), values.end(), 0.0F) / static_cast<float>(values.size());
}

}  // namespace

Tensor clip_outline(std::span<const float> clip, size_t rate) {
  constexpr size_t kFrames = kOutlineTimes * kFramesPerTime;
  const std::span<const float> loud = loud_part(clip);
  const size_t width = std::min(loud.size(), kOutlineWindow);
  const auto fill = [&](size_t number, std::span<float> frame) {
    std::ranges::fill(frame, 0.0F);
    std::ranges::copy(loud.subspan((loud.size() - width) * number / (kFrames - 1), width),
                      frame.begin());
  };
  const std::vector<float> power = mel_power(
      {rate, kOutlineWindow, kOutlineBands, static_cast<double>(rate) / 2}, kFrames, fill);

  std::vector<float> cells;
  for (size_t first = 0; first < power.size(); first += kFramesPerTime)
    cells.push_back(mean_level(std::span(power).subspan(first, kFramesPerTime)));
  const float faintest = std::max(kFaintestPower * std::ranges::max(cells), 1e-30F);
  for (float& cell : cells) cell = std::log1p(cell / faintest);
  const float volume = mean_level(cells);
  for (size_t band = 0; band < kOutlineBands; ++band) {
    const auto own = std::span(cells).subspan(band * kOutlineTimes, kOutlineTimes);
    const float level = mean_level(own);
    for (float& cell : own) cell += kWeightOfTimbre * (level - volume) - level;
  }
  return vector_tensor(std::move(cells));
}

}  // namespace onnxtune::data
