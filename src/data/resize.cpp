#include "data/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace onnxtune {
namespace {

/// The grey that YOLO models are trained with.
constexpr uint8_t kLetterboxGrey = 114;

/// The output pixels from `first` to `first + count`, of an axis that is scaled to `size`.
struct Window {
  size_t size;
  size_t first;
  size_t count;
};

struct Taps {
  size_t first = 0;
  std::vector<float> weights;
};

std::vector<Taps> triangle_filter(size_t source_size, const Window& window) {
  const double scale = static_cast<double>(source_size) / static_cast<double>(window.size);
  const double radius = std::max(scale, 1.0);
  std::vector<Taps> filter(window.count);
  for (size_t i = 0; i < window.count; ++i) {
    const double centre = (static_cast<double>(window.first + i) + 0.5) * scale;
    Taps& taps = filter[i];
    taps.first = static_cast<size_t>(std::max(0.0, std::round(centre - radius)));
    const size_t end = std::min(source_size, static_cast<size_t>(std::round(centre + radius)));
    float total = 0;
    for (size_t at = taps.first; at < end; ++at) {
      const double distance = std::abs(static_cast<double>(at) + 0.5 - centre) / radius;
      total += taps.weights.emplace_back(static_cast<float>(std::max(0.0, 1 - distance)));
    }
    for (float& weight : taps.weights) weight /= total;
  }
  return filter;
}

/// One output row: `sums` has a float for each value of the inner axis.
template <typename Sums>
uint8_t* filter_slice(const uint8_t* slice, const std::vector<Taps>& filter, Sums sums,
                      uint8_t* out) {
  for (const Taps& taps : filter) {
    std::ranges::fill(sums, 0.5F);
    const uint8_t* in = slice + taps.first * sums.size();
    for (const float weight : taps.weights) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * static_cast<float>(in[i]);
      in += sums.size();
    }
    for (const float sum : sums) *out++ = static_cast<uint8_t>(sum);
  }
  return out;
}

/// Filters the middle axis of an array of shape [outer, size, inner].
std::vector<uint8_t> filter_axis(const std::vector<uint8_t>& source, size_t size, size_t inner,
                                 const Window& window) {
  if (window.size == size && window.count == size) return source;
  const std::vector<Taps> filter = triangle_filter(size, window);
  const size_t outer = source.size() / (size * inner);
  std::vector<uint8_t> target(outer * window.count * inner);
  std::vector<float> sums(inner);
  uint8_t* out = target.data();
  for (size_t slice = 0; slice < outer; ++slice) {
    const uint8_t* in = &source[slice * size * inner];
    // A pixel's three sums stay in registers.
    out = inner == 3 ? filter_slice(in, filter, std::array<float, 3>(), out)
                     : filter_slice(in, filter, std::span(sums), out);
  }
  return target;
}

Image resample(const Image& image, const Window& across, const Window& down) {
  const auto narrowed = filter_axis(image.pixels, image.width, image.channels, across);
  return {across.count, down.count, image.channels,
          filter_axis(narrowed, image.height, across.count * image.channels, down)};
}

size_t scaled(size_t size, double scale) {
  return std::max<size_t>(1, std::llround(static_cast<double>(size) * scale));
}

}  // namespace

Image resize(const Image& image, size_t width, size_t height) {
  return resample(image, {width, 0, width}, {height, 0, height});
}

Image fit(const Image& image, size_t width, size_t height, Resize how, double crop_share) {
  if (how == Resize::kStretch) return resize(image, width, height);
  const double across = static_cast<double>(width) / static_cast<double>(image.width);
  const double down = static_cast<double>(height) / static_cast<double>(image.height);
  if (how == Resize::kCrop) {
    const size_t full_width = scaled(image.width, std::max(across, down) / crop_share);
    const size_t full_height = scaled(image.height, std::max(across, down) / crop_share);
    return resample(image, {full_width, (full_width - width) / 2, width},
                    {full_height, (full_height - height) / 2, height});
  }
  const Image inner = resize(image, scaled(image.width, std::min(across, down)),
                             scaled(image.height, std::min(across, down)));
  const size_t channels = image.channels;
  Image boxed{width, height, channels,
              std::vector<uint8_t>(width * height * channels, kLetterboxGrey)};
  const size_t corner = (height - inner.height) / 2 * width + (width - inner.width) / 2;
  for (size_t y = 0; y < inner.height; ++y) {
    std::copy_n(&inner.pixels[y * inner.width * channels], inner.width * channels,
                &boxed.pixels[(corner + y * width) * channels]);
  }
  return boxed;
}

Image with_channels(Image image, size_t channels) {
  if (image.channels == channels) return image;
  std::vector<uint8_t> pixels(image.width * image.height * channels);
  for (size_t i = 0; i < image.width * image.height; ++i) {
    if (channels == 3) {
      std::fill_n(&pixels[i * 3], 3, image.pixels[i]);
    } else {
      const uint8_t* rgb = &image.pixels[i * 3];
      pixels[i] = static_cast<uint8_t>((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);
    }
  }
  return {image.width, image.height, channels, std::move(pixels)};
}

}  // namespace onnxtune
