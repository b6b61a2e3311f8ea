#include "data/image/pixel_arrays.h"

#include <bit>
#include <cmath>

#include "data/sample_options.h"

namespace onnxtune::data {
namespace {

/// An array of a type wider than uint8 whose values all stay below this is not an image.
constexpr int kDarkestImage = 32;

bool is_colour_axis(int64_t size) { return size == 1 || size == 3; }

bool is_integer_array(DataType type) {
  return element_size(type) > 0 && !is_floating(type) && type != DataType::kBool;
}

/// A square picture in one row. Powers of two and short rows are more often features.
bool is_flat_picture(int64_t size) {
  const auto is_square = [](int64_t area) {
    const int64_t side = std::llround(std::sqrt(area));
    return side >= 28 && side * side == area;
  };
  return !std::has_single_bit(static_cast<uint64_t>(size)) &&
         (is_square(size) || (size % 3 == 0 && is_square(size / 3)));
}

bool has_picture_shape(const Tensor& array, const ValueInfo& input) {
  // The last three axes, of which the first may be missing.
  Shape axes = array.shape();
  axes.insert(axes.begin(), 3, 1);
  const auto [first, second, last] = std::tuple(axes.end()[-3], axes.end()[-2], axes.back());
  const size_t rank = input.dims ? input.dims->size() : array.rank();
  if (rank <= 2) return is_flat_picture(last);
  // uint8 with two long axes is an image, whatever the number of bands or frames.
  if (array.type() == DataType::kUint8 && second >= 8 && last >= 8) return true;
  if (array.type() == DataType::kUint8 && rank >= 4 && first >= 8 && second >= 8) return true;
  const bool takes_images = rank >= 4;
  const int64_t side = takes_images ? 2 : 8;
  if (first >= side && second >= side && (is_colour_axis(last) || last == 4)) return true;
  if (second < side || last < side) return false;
  // Without a channel axis, a matrix that is not square is more often a sequence of features.
  return takes_images ? is_colour_axis(first) || first == 4 : second == last || first == 3;
}

/// Masks of 0 and 1, small codes and signed values are not pixels.
bool are_pixels(std::span<const Tensors> samples, size_t index, const ValueInfo& input) {
  long double brightest = 0;
  for (const Tensors& sample : samples) {
    const Tensor& array = sample[index];
    if (!may_be_pixels(array.type(), input) || array.size() == 0 ||
        !has_picture_shape(array, input))
      return false;
    if (array.type() == DataType::kUint8) {
      if (std::ranges::max(array.values<uint8_t>()) > 1) return true;
      continue;
    }
    const auto [low, high] = std::ranges::minmax(numbers_of(array));
    if (low < 0 || (high > UINT8_MAX && array.type() != DataType::kUint16)) return false;
    brightest = std::max(brightest, high);
  }
  return brightest >= kDarkestImage;
}

std::optional<size_t> input_given_pixels(std::span<const Tensors> samples,
                                         std::span<const ValueInfo> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (are_pixels(samples, i, inputs[i])) return i;
  }
  return std::nullopt;
}

InputError unprepared_pixels(const Tensor& array, const ValueInfo& input) {
  return input_error(
      "holds {} pixels, and input '{}' is {}; give @preprocess as the model was trained, or save "
      "them scaled, as floats; @preprocess raw feeds them as they are",
      to_string(array.type()), input.name, to_string(input.type));
}

bool asks_for_nothing(const ImageOptions& images) {
  return images.preprocess == Preprocess::kRaw && !image_refinement(images);
}

/// As [N, H, W, C] or [N, C, H, W]; empty if it is neither.
Shape as_batch_of_images(Shape shape) {
  while (shape.size() > 4 && shape.front() == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() == 3) {
    const bool has_channels = is_colour_axis(shape.front()) || is_colour_axis(shape.back());
    shape.insert(has_channels ? shape.begin() : shape.end(), 1);
  }
  const bool fits = shape.size() == 4 && !std::ranges::contains(shape, 0) &&
                    (is_colour_axis(shape[1]) || is_colour_axis(shape[3]));
  return fits ? shape : Shape();
}

bool holds_images(const Tensor& array) {
  if (!is_integer_array(array.type()) || count_images(array.shape()) == 0) return false;
  if (array.type() == DataType::kUint8) return true;
  const auto [low, high] = std::ranges::minmax(numbers_of(array));
  return low >= 0 && high <= UINT8_MAX;
}

InputError not_images(const Tensor& array) {
  return input_error(
      "holds {} {}, but only images with levels from 0 to 255 can be preprocessed; @preprocess "
      "raw feeds an array as it is",
      to_string(array.type()), to_string(array.shape()));
}

Image image_at(const Tensor& array, size_t index) {
  const std::span<const uint8_t> values = array.rows(index, 1).values<uint8_t>();
  if (is_colour_axis(array.shape()[3])) {
    return {array.dim(2), array.dim(1), array.dim(3), {values.begin(), values.end()}};
  }
  Image image{array.dim(3), array.dim(2), array.dim(1), std::vector<uint8_t>(values.size())};
  const size_t area = image.width * image.height;
  for (size_t i = 0; i < values.size(); ++i) {
    image.pixels[i % area * image.channels + i / area] = values[i];
  }
  return image;
}

std::shared_ptr<const ImageProcessor> choose_processor(std::span<const Tensors> samples,
                                                       const SourceRequest& request) {
  const ImageOptions& images = request.images;
  const std::optional<size_t> pixels = input_given_pixels(samples, request.inputs);
  if (!images.preprocess && !pixels && !image_refinement(images)) return nullptr;
  const auto odd = std::ranges::find_if_not(
      samples, [](const Tensors& sample) { return holds_images(sample.front()); });
  if (!images.preprocess && pixels && (images.config.empty() || odd != samples.end()))
    throw unprepared_pixels(samples.front()[*pixels], request.inputs[*pixels]);
  try {
    if (odd != samples.end()) throw not_images(odd->front());
    return std::make_shared<const ImageProcessor>(request.inputs, images, request.warnings);
  } catch (const InputError&) {
    if (asks_for_nothing(images)) return nullptr;
    throw;
  }
}

}  // namespace

bool may_be_pixels(DataType type, const ValueInfo& input) {
  return is_integer_array(type) &&
         (is_floating(input.type) || (input.quantization && type != input.type));
}

std::shared_ptr<const ImageProcessor> image_processor_for(std::span<const Tensors> samples,
                                                          const SourceRequest& request) {
  if (samples.empty() || request.inputs.empty()) return nullptr;
  return about(request.path.string(), [&] { return choose_processor(samples, request); });
}

void refuse_pixels(const Tensors& arrays, const SourceRequest& request) {
  if (asks_for_nothing(request.images)) return;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].type() == DataType::kUint8 && are_pixels({&arrays, 1}, i, request.inputs[i]))
      throw unprepared_pixels(arrays[i], request.inputs[i]);
  }
}

void refuse_preprocessing(const SourceRequest& request) {
  const ImageOptions& images = request.images;
  if (asks_for_nothing(images) || (!images.preprocess && !image_refinement(images))) return;
  throw input_error("{}: holds ready feeds, which @preprocess does not apply to; leave it out",
                    request.path.string());
}

size_t count_images(const Shape& shape) {
  const Shape batch = as_batch_of_images(shape);
  return batch.empty() ? 0 : batch.front();
}

Tensor pixels_from(const Tensor& array, const ImageProcessor& processor) {
  if (!holds_images(array)) throw not_images(array);
  const Tensor batch = convert(array, DataType::kUint8).reshaped(as_batch_of_images(array.shape()));
  Tensors pixels;
  for (size_t i = 0; i < batch.dim(0); ++i)
    pixels.push_back(processor.to_pixels(image_at(batch, i)));
  return concatenate(pixels);
}

}  // namespace onnxtune::data
