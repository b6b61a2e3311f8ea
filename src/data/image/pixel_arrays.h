#pragma once

#include "data/image/image_processor.h"
#include "data/readers.h"

// Arrays are fed as they are, unless they hold pixels. Those are images, and need preprocessing.

namespace onnxtune::data {

/// How many samples are looked at to tell pixels from other integers.
constexpr size_t kProbedSamples = 8;

/// Whether an array of this type needs a look before it goes to `input`.
bool may_be_pixels(DataType type, const ValueInfo& input);

/// From a few samples' arrays, one for each input: what prepares the source's images, or null to
/// feed its arrays as they are. Throws InputError for pixels that nothing says how to prepare, and
/// for options about images without images.
std::shared_ptr<const ImageProcessor> image_processor_for(std::span<const Tensors> samples,
                                                          const SourceRequest& request);

/// Throws InputError if one sample's arrays are pixels that would reach a float input unasked.
void refuse_pixels(const Tensors& arrays, const SourceRequest& request);

/// For ready feeds: throws InputError if the options ask for anything to be done to them.
void refuse_preprocessing(const SourceRequest& request);

/// The pixels of an image or a batch of them, with the channels first, last or left out, joined as
/// ImageProcessor::to_input takes them. Throws InputError for any other array.
Tensor pixels_from(const Tensor& array, const ImageProcessor& processor);

/// How many images pixels_from() finds; 0 if it would throw.
size_t count_images(const Shape& shape);

}  // namespace onnxtune::data
