#include "data/image/framings.h"

#include <cmath>

#include "base/error.h"
#include "data/image/image.h"
#include "data/image/resize.h"

namespace onnxtune::data {
namespace {

/// The sides that an image is resized to.
struct Rescale {
  std::function<Sides(double width, double height)> of = whole_sides;
  std::optional<Sides> constant;

  Sides operator()(Sides own) const {
    return constant ? *constant
                    : of(static_cast<double>(own.width), static_cast<double>(own.height));
  }
};

Rescale to_shortest_edge(double edge) {
  return {[edge = std::floor(edge)](double width, double height) {
    return with_shortest_edge(whole_sides(width, height), edge);
  }};
}

/// For the processors that take both sides, or only the shortest edge.
SizeRule simple_size(const ImageSettings& settings, BareSize bare) {
  if (!settings.on("do_resize")) return {};
  const SizeRule rule = settings.size("size", bare);
  if (rule.box || rule.longest > 0) settings.refuse("size");
  return rule;
}

Rescale to_simple_size(const SizeRule& rule) {
  return rule.exact ? Rescale{.constant = rule.exact} : to_shortest_edge(rule.shortest);
}

Rescale if_resizing(const ImageSettings& settings, const Rescale& rescale) {
  return settings.on("do_resize") ? rescale : Rescale();
}

/// For the processors that resize once, and then crop or pad with one colour.
Framing laid_out(const std::function<CanvasLayout(Sides)>& layout, std::optional<Sides> sides,
                 ExtraChannels extra = ExtraChannels::kNone) {
  const auto apply = [=](const Image& image, Interpolation filter) {
    CanvasLayout placed = layout(sides_of(image));
    placed.masked = extra == ExtraChannels::kMask;
    return onto_canvas(image, placed, filter);
  };
  return {apply, [=](Sides own) { return frame_on_canvas(own, layout(own)); }, sides, extra};
}

/// A crop that is larger than the image pads it with black.
Framing cropping(const Rescale& rescale, std::optional<Sides> crop) {
  const auto layout = [=](Sides image) -> CanvasLayout {
    const Sides scaled = rescale(image);
    const Sides canvas = crop.value_or(scaled);
    const auto offset = [](size_t own, size_t kept) {
      return -((static_cast<int64_t>(own) - static_cast<int64_t>(kept)) >> 1);
    };
    return {scaled, canvas, offset(scaled.width, canvas.width),
            offset(scaled.height, canvas.height)};
  };
  return laid_out(layout, crop ? crop : rescale.constant);
}

Framing resizing_and_cropping(const ImageSettings& settings, const Rescale& rescale) {
  return cropping(if_resizing(settings, rescale), settings.on("do_center_crop")
                                                      ? std::optional(settings.sides("crop_size"))
                                                      : std::nullopt);
}

CanvasLayout centred_on(Sides scaled, Sides canvas) {
  if (scaled.width > canvas.width || scaled.height > canvas.height) {
    throw input_error("would be {}x{}, and cannot be padded to {}x{}", scaled.width, scaled.height,
                      canvas.width, canvas.height);
  }
  return {scaled, canvas, static_cast<int64_t>((canvas.width - scaled.width) / 2),
          static_cast<int64_t>((canvas.height - scaled.height) / 2)};
}

/// Pads right and below to `pad_size`, after normalising.
Framing resizing_and_padding(const ImageSettings& settings, const Rescale& rescale) {
  if (!settings.on("do_pad") || !settings.has("pad_size"))
    return resizing_and_cropping(settings, rescale);
  const Sides canvas = settings.sides("pad_size");
  const auto in_corner = [canvas, sides = if_resizing(settings, rescale)](Sides own) {
    CanvasLayout layout = centred_on(sides(own), canvas);
    layout.left = layout.top = 0;
    return layout;
  };
  return laid_out(in_corner, canvas, ExtraChannels::kMask);
}

enum class Detector : std::uint8_t { kDetr, kYolos };

Sides within_edges(double width, double height, const SizeRule& rule, Detector detector) {
  const double shorter = std::min(width, height);
  const double longer = std::max(width, height);
  double edge = rule.shortest;
  if (longer / shorter * edge > rule.longest) edge = rule.longest * shorter / longer;
  double short_side = std::rint(edge);
  double long_side = std::floor(edge * longer / shorter);
  // An image whose shorter side is right stays as it is; for YOLOS, unless it is a portrait.
  if (short_side == shorter && (detector == Detector::kDetr || width >= height)) long_side = longer;
  if (detector == Detector::kYolos) {
    short_side -= std::fmod(short_side, 16);
    long_side -= std::fmod(long_side, 16);
  }
  return width < height ? whole_sides(short_side, long_side) : whole_sides(long_side, short_side);
}

Framing detector_framing(const ImageSettings& settings, Detector detector) {
  SizeRule rule = settings.size("size", BareSize::kShortestEdge);
  if (settings.at("size").is_number()) rule.longest = settings.length("max_size");
  if (!rule.exact && !rule.box && std::min(rule.shortest, rule.longest) == 0)
    settings.refuse("size");
  const auto sides = [=](double width, double height) {
    if (!rule.box) return within_edges(width, height, rule, detector);
    const double scale = std::min(static_cast<double>(rule.box->width) / width,
                                  static_cast<double>(rule.box->height) / height);
    return whole_sides(width * scale, height * scale);
  };
  return resizing_and_padding(settings, {sides, rule.exact});
}

/// Shrinks the longer side to the limit on it.
Sides donut_thumbnail(Sides image, Sides limit) {
  Sides sides{std::min(image.width, limit.width), std::min(image.height, limit.height)};
  if (sides == image) return image;
  if (image.height > image.width) sides.width = image.width * sides.height / image.height;
  if (image.width > image.height) sides.height = image.height * sides.width / image.width;
  return whole_sides(static_cast<double>(sides.width), static_cast<double>(sides.height));
}

/// c b a | a b c | c b a
size_t reflected(size_t at, size_t size) {
  at %= 2 * size;
  return at < size ? at : 2 * size - 1 - at;
}

}  // namespace

Framing square_framing(const ImageSettings& settings) {
  return resizing_and_cropping(settings, to_simple_size(simple_size(settings, BareSize::kSquare)));
}

Framing shortest_edge_framing(const ImageSettings& settings) {
  SizeRule rule = simple_size(settings, BareSize::kShortestEdge);
  if (settings.on("use_square_size") && rule.shortest > 0)
    rule.exact = whole_sides(rule.shortest, rule.shortest);
  return resizing_and_cropping(settings, to_simple_size(rule));
}

Framing convnext_framing(const ImageSettings& settings) {
  if (!settings.on("do_resize")) return cropping({}, std::nullopt);
  const double edge = simple_size(settings, BareSize::kShortestEdge).shortest;
  if (edge == 0) settings.refuse("size");
  const Sides sides = whole_sides(edge, edge);
  if (edge >= 384) return cropping({.constant = sides}, std::nullopt);
  return cropping(to_shortest_edge(edge / settings.number("crop_pct", 0.1, 2)), sides);
}

Framing levit_framing(const ImageSettings& settings) {
  SizeRule rule = simple_size(settings, BareSize::kShortestEdge);
  rule.shortest *= 256.0 / 224;
  return resizing_and_cropping(settings, to_simple_size(rule));
}

Framing poolformer_framing(const ImageSettings& settings) {
  const SizeRule rule = simple_size(settings, BareSize::kShortestEdge);
  if (!settings.has("crop_pct")) return resizing_and_cropping(settings, to_simple_size(rule));
  const double share = settings.number("crop_pct", 0.1, 2);
  const double width =
      (rule.exact ? static_cast<double>(rule.exact->width) : rule.shortest) / share;
  if (!rule.exact || rule.exact->width == rule.exact->height)
    return resizing_and_cropping(settings, to_shortest_edge(width));
  return resizing_and_cropping(
      settings, {.constant = whole_sides(width, static_cast<double>(rule.exact->height) / share)});
}

Framing detr_framing(const ImageSettings& settings) {
  return detector_framing(settings, Detector::kDetr);
}

Framing yolos_framing(const ImageSettings& settings) {
  return detector_framing(settings, Detector::kYolos);
}

Framing sam_framing(const ImageSettings& settings) {
  const double edge = settings.size("size", BareSize::kLongestEdge).longest;
  if (edge == 0) settings.refuse("size");
  const auto sides = [edge](double width, double height) {
    const double scale = edge / std::max(width, height);
    return whole_sides(width * scale + 0.5, height * scale + 0.5);
  };
  return resizing_and_padding(settings, {sides});
}

Framing dpt_framing(const ImageSettings& settings) {
  const bool proportional = settings.on("keep_aspect_ratio");
  const auto sides = [proportional, size = settings.sides("size"),
                      step = settings.length("ensure_multiple_of")](double width, double height) {
    double across = static_cast<double>(size.width) / width;
    double down = static_cast<double>(size.height) / height;
    if (proportional) across = down = std::abs(1 - across) < std::abs(1 - down) ? across : down;
    return whole_sides(std::rint(across * width / step) * step,
                       std::rint(down * height / step) * step);
  };
  const Rescale rescale = if_resizing(settings, {sides});
  const bool pads = settings.on("do_pad");
  const size_t step = pads ? static_cast<size_t>(settings.length("size_divisor")) : 1;
  const auto padded = [step](Sides own) {
    return Sides{(own.width + step - 1) / step * step, (own.height + step - 1) / step * step};
  };
  const auto layout = [=](Sides own) { return centred_on(rescale(own), padded(rescale(own))); };
  Framing framing =
      laid_out(layout, std::nullopt, pads ? ExtraChannels::kMask : ExtraChannels::kNone);
  if (settings.on("do_resize") && !proportional) framing.sides = padded(sides(1, 1));
  return framing;
}

Framing glpn_framing(const ImageSettings& settings) {
  const auto sides = [step = settings.length("size_divisor")](double width, double height) {
    return whole_sides(width - std::fmod(width, step), height - std::fmod(height, step));
  };
  return resizing_and_cropping(settings, {sides});
}

Framing swin2sr_framing(const ImageSettings& settings) {
  if (!settings.on("do_pad")) return cropping({}, std::nullopt);
  const auto step = static_cast<size_t>(settings.length("size_divisor"));
  // A side that is a multiple already grows too.
  const auto grown = [step](size_t side) { return (side / step + 1) * step; };
  const auto apply = [=](const Image& image, Interpolation /*filter*/) {
    Image padded = blank_image(grown(image.width), grown(image.height), image.channels);
    auto out = padded.pixels.begin();
    for (size_t y = 0; y < padded.height; ++y) {
      for (size_t x = 0; x < padded.width; ++x) {
        const size_t from = reflected(y, image.height) * image.width + reflected(x, image.width);
        out = std::copy_n(&image.pixels[from * image.channels], image.channels, out);
      }
    }
    return padded;
  };
  return {apply, [=](Sides own) {
            return frame_on_canvas(own, {own, {grown(own.width), grown(own.height)}});
          }};
}

Framing donut_framing(const ImageSettings& settings) {
  Sides size = settings.sides("size");
  if (settings.at("size").is_array()) std::swap(size.width, size.height);  // Its lists are (w, h).
  const Rescale rescale = if_resizing(
      settings, to_shortest_edge(static_cast<double>(std::min(size.width, size.height))));
  const bool pads = settings.on("do_pad");
  const bool shrinks = settings.on("do_thumbnail");
  const auto turns = [size, aligns = settings.on("do_align_long_axis")](Sides own) {
    return aligns && ((size.width < size.height && own.width > own.height) ||
                      (size.width > size.height && own.width < own.height));
  };
  const auto layout = [=](Sides own) {
    const Sides scaled = shrinks ? donut_thumbnail(rescale(own), size) : rescale(own);
    return centred_on(scaled, pads ? size : scaled);
  };
  const auto apply = [=](Image image, Interpolation filter) {
    constexpr unsigned kClockwise = 6;  // As an EXIF orientation.
    if (turns(sides_of(image))) image = upright(std::move(image), kClockwise);
    const Sides first = rescale(sides_of(image));
    const CanvasLayout last = layout(sides_of(image));
    image = resize(image, first.width, first.height, filter);
    return onto_canvas(reduce_and_resize(image, last.scaled, Interpolation::kBicubic), last,
                       filter);
  };
  const auto frame = [=](Sides own) {
    return turns(own) ? std::nullopt : std::optional(frame_on_canvas(own, layout(own)));
  };
  return {apply, frame, pads ? std::optional(size) : std::nullopt};
}

Framing owlv2_framing(const ImageSettings& settings) {
  const auto size = settings.on("do_resize") ? std::optional(settings.sides("size")) : std::nullopt;
  // It pads with 0.5 after rescaling.
  const double fill =
      settings.on("do_rescale") ? 0.5 / settings.number("rescale_factor", 1.0 / 510, 1) : 0.5;
  const auto pad = [pads = settings.on("do_pad")](Sides own) {
    const size_t longer = std::max(own.width, own.height);
    return pads ? Sides{longer, longer} : own;
  };
  const auto apply = [=](const Image& image, Interpolation /*filter*/) {
    const Sides padded = pad(sides_of(image));
    return gaussian_zoom(image, padded, fill, size.value_or(padded));
  };
  const auto frame = [=](Sides own) {
    const Sides canvas = size.value_or(pad(own));
    Frame placed = frame_on_canvas(pad(own), {canvas, canvas});
    placed.width = static_cast<double>(own.width);
    placed.height = static_cast<double>(own.height);
    return placed;
  };
  return {apply, frame, size, ExtraChannels::kFractions};
}

}  // namespace onnxtune::data
