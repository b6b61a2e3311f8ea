#include "data/image/image_processor.h"

#include <cmath>

#include "base/error.h"
#include "base/hash.h"

namespace onnxtune::data {
namespace {

bool is_channel_count(const Dim& dim) { return dim.size == 1 || dim.size == 3; }

bool is_pixel_mask(const ValueInfo& input) {
  return input.name == "pixel_mask" && input.dims && input.dims->size() == 3;
}

}  // namespace

const ValueInfo* image_input(std::span<const ValueInfo> inputs) {
  if (inputs.size() == 1) return inputs.data();
  if (inputs.size() != 2 || is_pixel_mask(inputs[0]) == is_pixel_mask(inputs[1])) return nullptr;
  return &inputs[is_pixel_mask(inputs[0]) ? 1 : 0];
}

ImageProcessor::ImageProcessor(std::span<const ValueInfo> inputs, const ImageOptions& given,
                               exec::Warnings& warnings) {
  const ValueInfo* declared = image_input(inputs);
  if (!declared) {
    throw input_error(
        "images can feed one input and a pixel_mask, and the model has {}; use .npz samples",
        counted(inputs.size(), "input"));
  }
  if (inputs.size() == 2) {
    mask_first_ = declared != inputs.data();
    mask_ = inputs[mask_first_ ? 0 : 1];
  }
  if (!given.preprocess) config_ = given.config.string();
  ValueInfo input = *declared;
  if (!config_.empty()) {
    recipe_ = image_recipe(given);
    // Hugging Face's exports leave even the channels symbolic, and always put them first.
    if (input.dims && input.dims->size() == 4 && !(*input.dims)[1].fixed() &&
        !is_channel_count(input.dims->back()))
      (*input.dims)[1].size = static_cast<int64_t>(recipe_.channels);
  }
  read_layout(input);
  if (config_.empty()) recipe_ = image_recipe(given);
  build_tables();
  choose_size(*declared, given, warnings);
  if (!config_.empty())
    warnings.warn(text("images are prepared as {} says; @preprocess overrides it", config_));
}

void ImageProcessor::read_layout(const ValueInfo& input) {
  const std::vector<Dim> dims = input.dims.value_or(std::vector<Dim>{});
  input_ = input;
  has_batch_axis_ = dims.size() == 4;
  const size_t first = has_batch_axis_ ? 1 : 0;
  if ((dims.size() != 3 && dims.size() != 4) ||
      is_channel_count(dims[first]) == is_channel_count(dims.back()) ||
      std::ranges::contains(dims, 0, &Dim::size)) {
    throw input_error(
        "input '{}' is {}, which is not clearly an image of 1 or 3 channels; give @shape, or use "
        ".npy or .npz samples",
        input.name, describe(input));
  }
  if (!is_floating(input.type) && input.type != DataType::kUint8 && !input.quantization) {
    throw input_error(
        "input '{}' is {}, and the model gives no scale to turn pixels into those; use .npy or "
        ".npz samples of that type",
        input.name, to_string(input.type));
  }
  channels_first_ = is_channel_count(dims[first]);
  channels_ = (channels_first_ ? dims[first] : dims.back()).size;
  height_ = dims[first + (channels_first_ ? 1 : 0)];
  width_ = dims[first + (channels_first_ ? 2 : 1)];
  if (has_batch_axis_ && dims[0].fixed()) batch_ = dims[0].size;
  if (checked_byte_size({std::abs(height_.size), std::abs(width_.size)}, 1).value_or(SIZE_MAX) >
      kMaxPixels) {
    throw input_error("input '{}' is {}, past the limit on pixels", input.name, describe(input));
  }
}

void ImageProcessor::build_tables() {
  const Scaling& chosen = recipe_.scaling;
  for (const auto* values : {&chosen.mean, &chosen.deviation}) {
    if (values->size() != 1 && values->size() != channels_) {
      throw input_error("the model takes {}, but the mean or deviation has {}; set @mean and @std",
                        counted(channels_, "channel"), counted(values->size(), "value"));
    }
  }
  const auto is_always = [](const std::vector<float>& values, float value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  if (input_.type == DataType::kUint8) {
    // Pixels that are not scaled are the codes themselves.
    if (chosen.divisor == 1 && is_always(chosen.mean, 0) && is_always(chosen.deviation, 1)) {
      input_.quantization.reset();
    } else if (!input_.quantization) {
      throw input_error(
          "the model takes uint8 pixels, which cannot be scaled; use @preprocess raw");
    }
  }
  tables_.resize(channels_);
  for (size_t channel = 0; channel < channels_; ++channel) {
    const float mean = chosen.mean[channel % chosen.mean.size()];
    const float deviation = chosen.deviation[channel % chosen.deviation.size()];
    for (size_t level = 0; level < 256; ++level) {
      tables_[channel][level] = (static_cast<float>(level) / chosen.divisor - mean) / deviation;
    }
  }
}

void ImageProcessor::choose_size(const ValueInfo& input, const ImageOptions& given,
                                 exec::Warnings& warnings) {
  const bool refitted = given.resize || given.crop_share;
  const bool is_free = !width_.fixed() && !height_.fixed();
  std::optional<Sides> sides = recipe_.framing.sides;
  if (sides && !takes(*sides) && recipe_.test_size && takes(recipe_.test_size->first))
    std::tie(sides, recipe_.fit.crop_share) = *recipe_.test_size;
  if (sides && !takes(*sides) && !config_.empty() && !refitted) {
    throw input_error(
        "{} makes images {}x{}, but input '{}' is {}; give @resize, and @crop-share for a "
        "margin, to fit them to the model",
        config_, sides->width, sides->height, input.name, describe(input));
  }
  if (recipe_.framing.apply) return;
  if (sides && (is_free || !config_.empty())) {
    if (!width_.fixed()) width_.size = static_cast<int64_t>(sides->width);
    if (!height_.fixed()) height_.size = static_cast<int64_t>(sides->height);
  }
  if (!is_free || (sides && !config_.empty())) return;
  if (!sides && (given.crop_share || !config_.empty())) {
    throw input_error("input '{}' is {}, so {} has no size to fit images to; give @shape",
                      input.name, describe(input),
                      given.crop_share ? OptionId("crop-share") : OptionId("resize"));
  }
  warnings.warn(text(
      "input '{}' is {}, so images {}; give @shape to choose a size", input.name, describe(input),
      sides ? text("become {} {}x{}",
                   given.preprocess == Preprocess::kImagenet ? "ImageNet's" : "YOLO's",
                   sides->width, sides->height)
            : "keep their own size"));
}

bool ImageProcessor::takes(Sides sides) const {
  return width_.allows(static_cast<int64_t>(sides.width)) &&
         height_.allows(static_cast<int64_t>(sides.height));
}

Image ImageProcessor::framed(const Image& image) const {
  if (recipe_.framing.apply) {
    Image result = recipe_.framing.apply(image, recipe_.filter);
    if (takes(sides_of(result))) return result;
    throw input_error(
        "{} makes it {}x{}, which the model does not take; give @resize to fit images to the "
        "model",
        config_, result.width, result.height);
  }
  return fit(image, input_sides(sides_of(image)), recipe_.fit, recipe_.filter);
}

/// For a Fit. A symbolic side follows the fixed one in proportion.
Sides ImageProcessor::input_sides(Sides image) const {
  const auto side = [](const Dim& dim, size_t own, const Dim& other, size_t other_own) -> size_t {
    if (dim.fixed()) return dim.size;
    return other.fixed() ? std::max<size_t>(1, (own * other.size + other_own / 2) / other_own)
                         : own;
  };
  return {side(width_, image.width, height_, image.height),
          side(height_, image.height, width_, image.width)};
}

std::optional<Frame> ImageProcessor::frame(Sides own) const {
  if (recipe_.framing.frame) return recipe_.framing.frame(own);
  return fitted_frame(own, input_sides(own), recipe_.fit);
}

Tensor ImageProcessor::to_pixels(Image image) const {
  image = with_channels(std::move(image), channels_);
  image = about(text("a {}x{} image", image.width, image.height), [&] { return framed(image); });
  return {Shape{1, static_cast<int64_t>(image.height), static_cast<int64_t>(image.width),
                static_cast<int64_t>(image.channels)},
          std::move(image.pixels)};
}

Tensor ImageProcessor::to_input(const Tensor& pixels) const {
  const std::span<const uint8_t> levels = pixels.values<uint8_t>();
  const size_t area = pixels.dim(1) * pixels.dim(2);
  const size_t stored = pixels.dim(3);
  const size_t stride = channels_first_ ? 1 : channels_;
  std::vector<float> values(pixels.dim(0) * area * channels_);
  for (size_t image = 0; image * area * stored < levels.size(); ++image) {
    const uint8_t* start = &levels[image * area * stored];
    for (size_t channel = 0; channel < channels_; ++channel) {
      const std::array<float, 256>& table = tables_[channel];
      const uint8_t* in = start + (recipe_.scaling.bgr ? channels_ - 1 - channel : channel);
      float* out = &values[image * area * channels_ + (channels_first_ ? channel * area : channel)];
      for (size_t i = 0; i < area; ++i) out[i * stride] = table[in[i * stored]];
      if (recipe_.framing.extra == ExtraChannels::kFractions) {
        const float step = (table[255] - table[0]) / (255 * 256);
        for (size_t i = 0; i < area; ++i)
          out[i * stride] += step * static_cast<float>(in[i * stored + channels_]);
      } else if (recipe_.framing.extra == ExtraChannels::kMask) {
        for (size_t i = 0; i < area; ++i)
          out[i * stride] = start[i * stored + channels_] == 0 ? 0 : out[i * stride];
      }
    }
  }
  Shape shape = pixels.shape();
  shape.back() = static_cast<int64_t>(channels_);
  if (channels_first_) std::rotate(shape.begin() + 1, shape.begin() + 3, shape.end());
  if (!has_batch_axis_) shape.erase(shape.begin());
  return convert(quantized_for(input_, Tensor(std::move(shape), std::move(values))), input_.type);
}

Tensor ImageProcessor::to_mask(const Tensor& pixels, const ValueInfo& mask) const {
  // Some exports fix the mask at a size of its own: DETR scales it to its features anyway.
  Shape shape = pixels.shape();
  shape.pop_back();
  for (size_t axis = 1; mask.dims && axis < shape.size(); ++axis) {
    if ((*mask.dims)[axis].fixed()) shape[axis] = (*mask.dims)[axis].size;
  }
  const std::span<const uint8_t> levels = pixels.values<uint8_t>();
  const bool padded = recipe_.framing.extra == ExtraChannels::kMask;
  std::vector<float> values;
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const size_t first = row * pixels.dim(1) / shape[1] * pixels.dim(2);
    for (int64_t x = 0; x < shape[2]; ++x) {
      const size_t at = (first + x * pixels.dim(2) / shape[2]) * pixels.dim(3) + channels_;
      values.push_back(padded && levels[at] == 0 ? 0 : 1);
    }
  }
  return convert(Tensor(std::move(shape), std::move(values)), mask.type);
}

Tensors ImageProcessor::to_feed(const Tensors& fields) const {
  const Tensor& pixels = fields.front();
  Tensors feed{to_input(pixels)};
  if (mask_) feed.insert(mask_first_ ? feed.begin() : feed.end(), to_mask(pixels, *mask_));
  return feed;
}

Image first_image(const Tensor& pixels) {
  const size_t stored = pixels.dim(3);
  Image image = blank_image(pixels.dim(2), pixels.dim(1), stored < 3 ? 1 : 3);
  const std::span<const uint8_t> levels = pixels.values<uint8_t>();
  for (size_t i = 0; i < image.width * image.height; ++i)
    std::copy_n(&levels[i * stored], image.channels, &image.pixels[i * image.channels]);
  return image;
}

uint64_t ImageProcessor::hash() const {
  return hash_bytes({reinterpret_cast<const char*>(tables_.data()), channels_ * sizeof(tables_[0])},
                    (recipe_.scaling.bgr ? 1 : 0) + 2 * static_cast<int>(recipe_.framing.extra));
}

}  // namespace onnxtune::data
