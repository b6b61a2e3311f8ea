#include "data/image/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "base/error.h"

namespace onnxtune::data {
namespace {

/// Pillow's weights have this many bits after the point.
constexpr int kWeightBits = 22;

/// The source pixels that one output pixel mixes.
struct Taps {
  size_t first = 0;
  std::vector<int32_t> weights;
};

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double filter_radius(Interpolation filter) {
  if (filter == Interpolation::kBox) return 0.5;
  if (filter == Interpolation::kBicubic) return 2;
  return filter == Interpolation::kLanczos ? 3 : 1;
}

double filter_weight(Interpolation filter, double offset) {
  if (filter == Interpolation::kBox) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  const double x = std::abs(offset);
  if (x >= filter_radius(filter)) return 0;
  switch (filter) {
    case Interpolation::kHamming: return sinc(x) * (0.54 + 0.46 * std::cos(std::numbers::pi * x));
    case Interpolation::kLanczos: return sinc(x) * sinc(x / 3);
    case Interpolation::kBicubic:  // Keys' kernel, with a = -0.5.
      return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
    default: return 1 - x;
  }
}

Taps normalized_taps(size_t first, const std::vector<double>& weights) {
  const double total = std::ranges::fold_left(weights, 0.0, std::plus());
  Taps taps{first};
  for (const double weight : weights) {
    const double share = total == 0 ? 0 : weight / total;
    taps.weights.push_back(static_cast<int32_t>(std::lround(std::ldexp(share, kWeightBits))));
  }
  return taps;
}

std::vector<Taps> nearest_taps(size_t source_size, double scale, const Window& window) {
  std::vector<Taps> all;
  // Summed as Pillow sums it, since the rounding decides a centre that lies between two pixels.
  double centre = scale / 2;
  for (size_t i = 0; i < window.first + window.count; ++i, centre += scale) {
    if (i >= window.first)
      all.push_back(normalized_taps(std::min(static_cast<size_t>(centre), source_size - 1), {1}));
  }
  return all;
}

/// `extent` is how much of the source's axis is scaled to the window's size.
std::vector<Taps> filter_taps(size_t source_size, double extent, const Window& window,
                              Interpolation filter) {
  const double scale = extent / static_cast<double>(window.size);
  if (filter == Interpolation::kNearest) return nearest_taps(source_size, scale, window);
  const double widening = std::max(scale, 1.0);
  const double radius = filter_radius(filter) * widening;
  std::vector<Taps> all;
  for (size_t i = window.first; i < window.first + window.count; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * scale;
    const auto first = static_cast<size_t>(std::max(0.0, std::round(centre - radius)));
    const size_t end = std::min(source_size, static_cast<size_t>(std::round(centre + radius)));
    std::vector<double> weights;
    for (size_t at = first; at < end; ++at) {
      const double offset = static_cast<double>(at) - centre + 0.5;
      weights.push_back(filter_weight(filter, offset * (1 / widening)));
    }
    all.push_back(normalized_taps(first, weights));
  }
  return all;
}

std::vector<Taps> block_taps(size_t source_size, size_t block) {
  std::vector<Taps> all;
  for (size_t first = 0; first < source_size; first += block)
    all.push_back(normalized_taps(first, std::vector(std::min(block, source_size - first), 1.0)));
  return all;
}

/// One output row: `sums` has a number for each value of the inner axis.
template <typename Sums>
uint8_t* filter_slice(const uint8_t* slice, const std::vector<Taps>& filter, Sums sums,
                      uint8_t* out) {
  for (const Taps& taps : filter) {
    std::ranges::fill(sums, 1 << (kWeightBits - 1));
    const uint8_t* in = slice + taps.first * sums.size();
    for (const int32_t weight : taps.weights) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * in[i];
      in += sums.size();
    }
    for (const int32_t sum : sums)
      *out++ = static_cast<uint8_t>(std::clamp(sum >> kWeightBits, 0, 255));
  }
  return out;
}

/// Filters the middle axis of an array of shape [outer, size, inner].
std::vector<uint8_t> filter_axis(const std::vector<uint8_t>& source, size_t size, size_t inner,
                                 const std::vector<Taps>& filter) {
  const size_t outer = source.size() / (size * inner);
  std::vector<uint8_t> target(outer * filter.size() * inner);
  std::vector<int32_t> sums(inner);
  uint8_t* out = target.data();
  for (size_t slice = 0; slice < outer; ++slice) {
    const uint8_t* in = &source[slice * size * inner];
    // A pixel's three sums stay in registers.
    out = inner == 3 ? filter_slice(in, filter, std::array<int32_t, 3>(), out)
                     : filter_slice(in, filter, std::span(sums), out);
  }
  return target;
}

/// Each pass rounds, so their order shows. Pillow 13 starts with the rows if scaling to `whole`
/// loses over twice as many of them as of columns.
Image filtered(const Image& image, Sides whole, const std::vector<Taps>& across,
               const std::vector<Taps>& down) {
  const size_t channels = image.channels;
  Image result{across.size(), down.size(), channels};
  if (image.height > whole.height &&
      image.height - whole.height + 2 * whole.width > 2 * image.width) {
    const auto lowered = filter_axis(image.pixels, image.height, image.width * channels, down);
    result.pixels = filter_axis(lowered, image.width, channels, across);
  } else {
    const auto narrowed = filter_axis(image.pixels, image.width, channels, across);
    result.pixels = filter_axis(narrowed, image.height, across.size() * channels, down);
  }
  return result;
}

Image resample(const Image& image, const Window& across, const Window& down, Interpolation filter) {
  const Sides own = sides_of(image);
  if (own == Sides{across.size, down.size} && own == Sides{across.count, down.count}) return image;
  if (filter == Interpolation::kOpencv) return opencv_resample(image, across, down);
  return filtered(image, {across.size, down.size},
                  filter_taps(own.width, static_cast<double>(own.width), across, filter),
                  filter_taps(own.height, static_cast<double>(own.height), down, filter));
}

Window visible(size_t scaled, size_t canvas, int64_t offset) {
  const size_t cropped = std::max<int64_t>(0, -offset);
  const size_t padded = std::max<int64_t>(0, offset);
  return {scaled, cropped, std::min(scaled - cropped, canvas - padded)};
}

/// torchvision's CenterCrop rounds half of a crop to even, and half of the padding down.
int64_t centring_offset(size_t scaled, size_t canvas) {
  if (canvas >= scaled) return static_cast<int64_t>((canvas - scaled) / 2);
  return -std::llrint(static_cast<double>(scaled - canvas) / 2);
}

Sides fitted_sides(Sides own, Sides target, Resize how) {
  if (how == Resize::kStretch) return target;
  if (how == Resize::kCrop && target.width == target.height)
    return with_shortest_edge(own, static_cast<double>(target.width));
  const double across = static_cast<double>(own.width) / static_cast<double>(target.width);
  const double down = static_cast<double>(own.height) / static_cast<double>(target.height);
  const double ratio = how == Resize::kCrop ? std::min(across, down) : std::max(across, down);
  const auto scaled = [&](size_t side) {
    return std::max(1.0, std::rint(static_cast<double>(side) / ratio));
  };
  return whole_sides(scaled(own.width), scaled(own.height));
}

double yolo_ratio(Sides own, Sides sides) {
  return std::min(static_cast<double>(sides.width) / static_cast<double>(own.width),
                  static_cast<double>(sides.height) / static_cast<double>(own.height));
}

/// YOLOX truncates, so even the side that should fill the input may end a pixel short.
Sides yolo_sides(Sides own, Sides sides, FitStyle style) {
  const auto scaled = [&](size_t side) {
    const double exact = static_cast<double>(side) * yolo_ratio(own, sides);
    return std::max(1.0, style == FitStyle::kYolox ? exact : std::rint(exact));
  };
  return whole_sides(scaled(own.width), scaled(own.height));
}

CanvasLayout fitted_layout(Sides own, Sides sides, const Fit& rule) {
  const Sides target = whole_sides(static_cast<double>(sides.width) / rule.crop_share,
                                   static_cast<double>(sides.height) / rule.crop_share);
  const Sides scaled = rule.style == FitStyle::kTorchvision ? fitted_sides(own, target, rule.how)
                                                            : yolo_sides(own, sides, rule.style);
  const Colour fill = rule.how == Resize::kLetterbox ? rule.letterbox : Colour();
  if (rule.style == FitStyle::kYolox) return {scaled, sides, 0, 0, fill};
  return {scaled, sides, centring_offset(scaled.width, sides.width),
          centring_offset(scaled.height, sides.height), fill};
}

}  // namespace

Sides whole_sides(double width, double height) {
  if (std::min(width, height) < 1 || std::max(width, height) > kMaxPixels)
    throw input_error("would be resized to {:.0f}x{:.0f}", std::floor(width), std::floor(height));
  return {static_cast<size_t>(width), static_cast<size_t>(height)};
}

Sides with_shortest_edge(Sides sides, double edge) {
  const auto [shorter, longer] = std::minmax(sides.width, sides.height);
  const double other = edge * static_cast<double>(longer) / static_cast<double>(shorter);
  return sides.width <= sides.height ? whole_sides(edge, other) : whole_sides(other, edge);
}

Image onto_canvas(const Image& image, const CanvasLayout& layout, Interpolation filter) {
  const auto& [scaled, sides, left, top, fill, masked] = layout;
  const size_t colours = image.channels;
  const size_t channels = colours + (masked ? 1 : 0);
  Image canvas = blank_image(sides.width, sides.height, channels);
  Image inner = resample(image, visible(scaled.width, sides.width, left),
                         visible(scaled.height, sides.height, top), filter);
  if (sides_of(inner) == sides && !masked) return inner;

  for (size_t at = 0; at < canvas.pixels.size(); at += channels)
    std::copy_n(fill.begin(), colours, &canvas.pixels[at]);
  const size_t corner = std::max<int64_t>(0, top) * sides.width + std::max<int64_t>(0, left);
  for (size_t y = 0; y < inner.height; ++y) {
    for (size_t x = 0; x < inner.width; ++x) {
      uint8_t* out = &canvas.pixels[(corner + y * sides.width + x) * channels];
      std::copy_n(&inner.pixels[(y * inner.width + x) * colours], colours, out);
      if (masked) out[colours] = 255;
    }
  }
  return canvas;
}

Image resize(const Image& image, size_t width, size_t height, Interpolation filter) {
  return onto_canvas(image, {{width, height}, {width, height}}, filter);
}

Image reduce_and_resize(const Image& image, Sides sides, Interpolation filter) {
  const size_t across = std::max<size_t>(1, image.width / sides.width / 2);
  const size_t down = std::max<size_t>(1, image.height / sides.height / 2);
  if (across == 1 && down == 1) return resize(image, sides.width, sides.height, filter);
  const Image reduced = filtered(image, sides_of(image), block_taps(image.width, across),
                                 block_taps(image.height, down));
  const auto taps = [&](size_t whole, size_t block, size_t size) {
    return filter_taps((whole + block - 1) / block,
                       static_cast<double>(whole) / static_cast<double>(block), {size, 0, size},
                       filter);
  };
  return filtered(reduced, sides, taps(image.width, across, sides.width),
                  taps(image.height, down, sides.height));
}

Frame frame_on_canvas(Sides own, const CanvasLayout& layout) {
  const auto real = [](auto pixels) { return static_cast<double>(pixels); };
  return {.width = real(own.width),
          .height = real(own.height),
          .input_width = real(layout.canvas.width),
          .input_height = real(layout.canvas.height),
          .scale_x = real(layout.scaled.width) / real(own.width),
          .scale_y = real(layout.scaled.height) / real(own.height),
          .left = real(layout.left),
          .top = real(layout.top)};
}

Image fit(const Image& image, Sides sides, const Fit& rule, Interpolation filter) {
  return onto_canvas(image, fitted_layout(sides_of(image), sides, rule), filter);
}

Frame fitted_frame(Sides own, Sides sides, const Fit& rule) {
  Frame frame = frame_on_canvas(own, fitted_layout(own, sides, rule));
  if (rule.style != FitStyle::kTorchvision) frame.scale_x = frame.scale_y = yolo_ratio(own, sides);
  return frame;
}

Image with_channels(Image image, size_t channels) {
  if (image.channels == channels) return image;
  std::vector<uint8_t> pixels(image.width * image.height * channels);
  for (size_t i = 0; i < image.width * image.height; ++i) {
    if (channels == 3) {
      std::fill_n(&pixels[i * 3], 3, image.pixels[i]);
    } else {
      // 0.299, 0.587 and 0.114 in 16 bits, which rounds as Pillow does.
      const uint8_t* rgb = &image.pixels[i * 3];
      pixels[i] =
          static_cast<uint8_t>((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
    }
  }
  return {image.width, image.height, channels, std::move(pixels)};
}

}  // namespace onnxtune::data
