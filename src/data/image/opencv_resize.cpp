#include "data/image/resize.h"

#include <algorithm>
#include <cmath>

// OpenCV's bilinear filter for 8-bit images. Its types and shifts decide the last bit of a level.

namespace onnxtune::data {
namespace {

/// The two source pixels that one output pixel mixes, with weights in 2048ths.
struct Neighbours {
  std::array<size_t, 2> at;
  std::array<int32_t, 2> weights;
};

/// Past the first or last centre, a column takes all the weight, but a row is mixed with itself.
enum class Axis : std::uint8_t { kColumns, kRows };

std::vector<Neighbours> neighbours_along(Axis axis, size_t own, const Window& window) {
  const double scale = 1 / (static_cast<double>(window.size) / static_cast<double>(own));
  const auto last = static_cast<int64_t>(own) - 1;
  const auto inside = [last](int64_t at) {
    return static_cast<size_t>(std::clamp<int64_t>(at, 0, last));
  };
  const auto weight = [](float share) { return static_cast<int32_t>(std::lrint(share * 2048)); };
  std::vector<Neighbours> all;
  for (size_t i = window.first; i < window.first + window.count; ++i) {
    const auto centre = static_cast<float>((static_cast<double>(i) + 0.5) * scale - 0.5);
    const auto before = static_cast<int64_t>(std::floor(centre));
    const bool at_edge = axis == Axis::kColumns && (before < 0 || before >= last);
    const float past = at_edge ? 0 : centre - std::floor(centre);
    all.push_back({{inside(before), inside(before + 1)}, {weight(1 - past), weight(past)}});
  }
  return all;
}

}  // namespace

Image opencv_resample(const Image& image, const Window& across, const Window& down) {
  const size_t channels = image.channels;
  Image result = blank_image(across.count, down.count, channels);
  const std::vector<Neighbours> columns = neighbours_along(Axis::kColumns, image.width, across);
  uint8_t* out = result.pixels.data();
  for (const Neighbours& rows : neighbours_along(Axis::kRows, image.height, down)) {
    for (const auto& [x, weights] : columns) {
      for (size_t channel = 0; channel < channels; ++channel) {
        int32_t quarters = 2;
        for (size_t i = 0; i < 2; ++i) {
          const uint8_t* row = &image.pixels[rows.at[i] * image.width * channels + channel];
          const int32_t mixed =
              row[x[0] * channels] * weights[0] + row[x[1] * channels] * weights[1];
          quarters += (rows.weights[i] * (mixed >> 4)) >> 16;
        }
        *out++ = static_cast<uint8_t>(quarters >> 2);
      }
    }
  }
  return result;
}

}  // namespace onnxtune::data
