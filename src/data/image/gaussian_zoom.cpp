#include "data/image/resize.h"

#include <algorithm>
#include <cmath>

namespace onnxtune::data {
namespace {

/// The pixels that one output pixel mixes, and their weights. Padding has the weight that is left.
using Mixture = std::vector<std::pair<size_t, float>>;

/// c b | a b c | b a
int64_t mirrored(int64_t at, int64_t size) {
  if (size == 1) return 0;
  at = std::abs(at) % (2 * size - 2);
  return at < size ? at : 2 * size - 2 - at;
}

std::vector<Mixture> zoom_mixtures(size_t own, size_t padded, size_t size) {
  const double scale = static_cast<double>(padded) / static_cast<double>(size);
  const double sigma = std::max(0.0, (scale - 1) / 2);
  const int64_t radius = std::llround(4 * sigma);
  std::vector<double> bell;
  for (int64_t i = -radius; i <= radius; ++i)
    bell.push_back(i == 0 ? 1 : std::exp(-0.5 * static_cast<double>(i * i) / (sigma * sigma)));
  const double total = std::ranges::fold_left(bell, 0.0, std::plus());
  const auto height = [&](int64_t i) {
    return std::abs(i) > radius ? 0 : bell[i + radius] / total;
  };

  std::vector<Mixture> all(size);
  for (size_t out = 0; out < size; ++out) {
    const double centre = (static_cast<double>(out) + 0.5) * scale - 0.5;
    const auto before = static_cast<int64_t>(std::floor(centre));
    const double past = centre - std::floor(centre);
    for (int64_t i = -radius; i <= radius + 1; ++i) {
      const size_t at = mirrored(before + i, static_cast<int64_t>(padded));
      if (at < own) all[out].emplace_back(at, (1 - past) * height(i) + past * height(i - 1));
    }
  }
  return all;
}

}  // namespace

Image gaussian_zoom(const Image& image, Sides padded, double fill, Sides sides) {
  const size_t colours = image.channels;
  Image zoomed = blank_image(sides.width, sides.height, 2 * colours);
  const std::vector<Mixture> across = zoom_mixtures(image.width, padded.width, sides.width);
  const auto padding = static_cast<float>(fill);
  uint8_t* out = zoomed.pixels.data();
  // Levels are taken relative to the padding's, which then adds nothing to a sum.
  std::vector<float> row(image.width * colours);
  for (const Mixture& down : zoom_mixtures(image.height, padded.height, sides.height)) {
    std::ranges::fill(row, 0);
    for (const auto& [y, weight] : down) {
      const uint8_t* in = &image.pixels[y * row.size()];
      for (size_t i = 0; i < row.size(); ++i)
        row[i] += weight * (static_cast<float>(in[i]) - padding);
    }
    for (const Mixture& mixture : across) {
      for (size_t colour = 0; colour < colours; ++colour) {
        float level = padding;
        for (const auto& [x, weight] : mixture) level += weight * row[x * colours + colour];
        const int64_t fine = std::lrint(std::clamp(level, 0.0F, 255.0F) * 256);
        out[colour] = static_cast<uint8_t>(fine / 256);
        out[colours + colour] = static_cast<uint8_t>(fine % 256);
      }
      out += zoomed.channels;
    }
  }
  return zoomed;
}

}  // namespace onnxtune::data
