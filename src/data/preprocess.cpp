#include "data/preprocess.h"

#include <cmath>

#include "base/files.h"
#include "base/hash.h"
#include "data/image_config.h"
#include "data/resize.h"

namespace onnxtune {
namespace {

/// input = (pixel / divisor - mean) / deviation, with the channels in the model's order.
struct Preset {
  float divisor;
  std::vector<float> mean;
  std::vector<float> deviation;
  bool bgr = false;
};

Preset preset(Preprocess name) {
  switch (name) {
    case Preprocess::kImagenet: return {255, {0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};
    case Preprocess::kInception: return {255, {0.5F}, {0.5F}};
    case Preprocess::kCaffe: return {1, {104, 117, 123}, {1}, true};
    case Preprocess::kUnit: return {255, {0}, {1}};
    case Preprocess::kRaw: break;
  }
  return {1, {0}, {1}};
}

Preset refined_preset(const ImageOptions& options, Context& context) {
  if (!options.preprocess) {
    throw input_error(
        "images need --preprocess imagenet, inception, caffe, unit or raw, as the model was "
        "trained; it is never guessed");
  }
  Preset chosen = preset(*options.preprocess);
  if (options.bgr && !chosen.bgr) {
    chosen.bgr = true;
    std::ranges::reverse(chosen.mean);
    std::ranges::reverse(chosen.deviation);
  }
  if (!options.mean.empty()) chosen.mean = options.mean;
  if (!options.deviation.empty()) chosen.deviation = options.deviation;

  const auto finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(chosen.mean, finite) || !std::ranges::all_of(chosen.deviation, finite) ||
      std::ranges::min(chosen.deviation) <= 0) {
    throw input_error("--mean must be finite, and --std finite and above 0");
  }
  const std::string_view name = to_string(*options.preprocess);
  if (chosen.divisor > 1 &&
      (std::ranges::max(chosen.mean) > 1 || std::ranges::max(chosen.deviation) > 2)) {
    throw input_error(
        "--preprocess {} scales pixels to 0..1, but --mean or --std is for 0..255; use "
        "--preprocess raw with them",
        name);
  }
  if (chosen.divisor == 1 && std::ranges::max(chosen.deviation) < 1) {
    context.warn(
        text("--preprocess {} leaves pixels at 0..255, but --std looks meant for 0..1; "
             "--preprocess unit scales them first",
             name));
  }
  return chosen;
}

/// The options as given if they name a preset; else those of the configuration file, refined.
ImageConfig with_config(const ImageOptions& given, Context& context) {
  if (given.preprocess || given.config.empty()) return {given};
  const std::string contents = read_text(given.config);
  ImageConfig config = about(given.config.string(), [&] { return parse_image_config(contents); });
  context.warn(
      text("images are prepared as {} says; --preprocess overrides it", given.config.string()));
  if (!given.mean.empty()) config.options.mean = given.mean;
  if (!given.deviation.empty()) config.options.deviation = given.deviation;
  if (given.resize) config.options.resize = given.resize;
  config.options.bgr = config.options.bgr || given.bgr;
  return config;
}

bool is_channel_count(const Dim& dim) { return dim.size == 1 || dim.size == 3; }

}  // namespace

Preprocessor::Preprocessor(std::span<const ValueInfo> inputs, const ImageOptions& given,
                           Context& context) {
  if (inputs.size() != 1) {
    throw input_error("images can feed one input, and the model has {}; use .npz samples",
                      inputs.size());
  }
  const ImageConfig config = with_config(given, context);
  ValueInfo input = inputs[0];
  // Hugging Face's exports leave even the channels symbolic, and always put them first.
  const bool configured = !given.preprocess && !given.config.empty();
  if (configured && input.dims && input.dims->size() == 4 &&
      std::ranges::none_of(*input.dims, &Dim::fixed))
    (*input.dims)[1].size = 3;
  read_layout(input);
  resize_ = config.options.resize.value_or(Resize::kCrop);
  crop_share_ = config.crop_share;
  if (!height_.fixed() && config.height > 0) height_.size = static_cast<int64_t>(config.height);
  if (!width_.fixed() && config.width > 0) width_.size = static_cast<int64_t>(config.width);
  build_tables(config.options, context);
  if (!height_.fixed() || !width_.fixed()) {
    context.warn(
        text("input '{}' is {}, so images keep their own size; give --shape if the model expects "
             "one size",
             inputs[0].name, describe(inputs[0])));
  }
}

void Preprocessor::read_layout(const ValueInfo& input) {
  const std::vector<Dim> dims = input.dims.value_or(std::vector<Dim>{});
  type_ = input.type;
  has_batch_axis_ = dims.size() == 4;
  const size_t first = has_batch_axis_ ? 1 : 0;
  if ((dims.size() != 3 && dims.size() != 4) ||
      (!is_floating(type_) && type_ != DataType::kUint8) ||
      is_channel_count(dims[first]) == is_channel_count(dims.back()) ||
      std::ranges::contains(dims, 0, &Dim::size)) {
    throw input_error(
        "input '{}' is {}, which is not clearly an image of 1 or 3 channels; give --shape, or use "
        ".npy or .npz samples",
        input.name, describe(input));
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

void Preprocessor::build_tables(const ImageOptions& options, Context& context) {
  const Preset chosen = refined_preset(options, context);
  bgr_ = chosen.bgr;
  for (const auto* values : {&chosen.mean, &chosen.deviation}) {
    if (values->size() != 1 && values->size() != channels_) {
      throw input_error(
          "the model takes {}, but the mean or deviation has {}; set --mean and --std",
          counted(channels_, "channel"), counted(values->size(), "value"));
    }
  }
  tables_.resize(channels_);
  for (size_t channel = 0; channel < channels_; ++channel) {
    const float mean = chosen.mean[channel % chosen.mean.size()];
    const float deviation = chosen.deviation[channel % chosen.deviation.size()];
    if (type_ == DataType::kUint8 && (chosen.divisor != 1 || mean != 0 || deviation != 1)) {
      throw input_error(
          "the model takes uint8 pixels, which cannot be scaled; use --preprocess raw");
    }
    for (size_t level = 0; level < 256; ++level) {
      tables_[channel][level] = (static_cast<float>(level) / chosen.divisor - mean) / deviation;
    }
  }
}

Tensor Preprocessor::to_pixels(Image image) const {
  const size_t width = width_.fixed() ? width_.size : image.width;
  const size_t height = height_.fixed() ? height_.size : image.height;
  Image fitted =
      fit(with_channels(std::move(image), channels_), width, height, resize_, crop_share_);
  return {Shape{1, static_cast<int64_t>(height), static_cast<int64_t>(width),
                static_cast<int64_t>(channels_)},
          std::move(fitted.pixels)};
}

Tensor Preprocessor::to_input(const Tensor& pixels) const {
  const std::span<const uint8_t> levels = pixels.values<uint8_t>();
  const size_t area = pixels.dim(1) * pixels.dim(2);
  const size_t stride = channels_first_ ? 1 : channels_;
  std::vector<float> values(levels.size());
  for (size_t start = 0; start < levels.size(); start += area * channels_) {
    for (size_t channel = 0; channel < channels_; ++channel) {
      const std::array<float, 256>& table = tables_[channel];
      const uint8_t* in = &levels[start + (bgr_ ? channels_ - 1 - channel : channel)];
      float* out = &values[start + (channels_first_ ? channel * area : channel)];
      for (size_t i = 0; i < area; ++i) out[i * stride] = table[in[i * channels_]];
    }
  }
  Shape shape = pixels.shape();
  if (channels_first_) std::rotate(shape.begin() + 1, shape.begin() + 3, shape.end());
  if (!has_batch_axis_) shape.erase(shape.begin());
  return convert(Tensor(std::move(shape), std::move(values)), type_);
}

Image first_image(const Tensor& pixels) {
  return {pixels.dim(2),
          pixels.dim(1),
          pixels.dim(3),
          {std::from_range, pixels.rows(0, 1).values<uint8_t>()}};
}

uint64_t Preprocessor::hash() const {
  return hash_bytes({reinterpret_cast<const char*>(tables_.data()), channels_ * sizeof(tables_[0])},
                    bgr_ ? 1 : 0);
}

}  // namespace onnxtune
