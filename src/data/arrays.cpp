#include "data/arrays.h"

#include <cmath>

#include "base/npy.h"
#include "base/own_arrays.h"

namespace onnxtune {
namespace {

struct Matched {
  Tensors for_inputs;
  Tensor labels;
};

Matched match_inputs(std::map<std::string, Tensor> named, std::span<const ValueInfo> inputs) {
  Matched arrays;
  std::vector<std::string> present;
  for (const auto& [name, array] : named) present.push_back("'" + name + "'");
  for (const char* key : {"labels", "label", "y"}) {
    if (named.size() > 1 && !arrays.labels.defined() && named.contains(key) &&
        !std::ranges::contains(inputs, key, &ValueInfo::name)) {
      arrays.labels = named.extract(key).mapped();
      if (!arrays.labels.is_plain()) arrays.labels = {};
    }
  }
  if (is_floating(arrays.labels.type())) {
    // Fractions are a regression's targets, not classes.
    const Tensor values = convert(arrays.labels, DataType::kDouble);
    const auto whole = [](double value) { return value == std::trunc(value); };
    if (!std::ranges::all_of(values.values<double>(), whole)) arrays.labels = {};
  }
  for (const ValueInfo& input : inputs) {
    auto found = named.find(input.name);
    if (inputs.size() == 1 && named.size() == 1) found = named.begin();
    if (found == named.end()) {
      throw input_error("has no array for input '{}', only {}; key the arrays by input name",
                        input.name, join_some(present));
    }
    if (!found->second.is_plain() && found->second.type() != input.type) {
      throw input_error("array '{}' holds text or pickled objects; save a numeric array",
                        found->first);
    }
    arrays.for_inputs.push_back(found->second);
  }
  return arrays;
}

Matched read_arrays(const fs::path& path, std::span<const ValueInfo> inputs) {
  const Bytes file = read_file(path);
  return about(path.string(), [&] {
    if (looks_like_npz(file.view)) return match_inputs(parse_npz(file), inputs);
    return match_inputs({{path.stem(), parse_npy(file)}}, inputs);
  });
}

InputError wrong_shape(const ValueInfo& input, const Tensor& array) {
  return input_error("the array has shape {}, but input '{}' is {}", to_string(array.shape()),
                     input.name, describe(input));
}

/// Adds the batch axis if that is all that is missing, and converts the type.
Tensor as_input(Tensor array, const ValueInfo& input) {
  if (!input.allows(array.shape())) {
    Shape shape = array.shape();
    shape.insert(shape.begin(), 1);
    if (!input.allows(shape) && array.size() == 1) shape.clear();
    if (!input.allows(shape)) throw wrong_shape(input, array);
    array = array.reshaped(shape);
  }
  array = about(text("input '{}'", input.name), [&] { return convert(array, input.type); });
  if (!all_finite(array)) throw input_error("input '{}' holds NaN or infinity", input.name);
  return array;
}

Tensors as_inputs(Tensors feed, std::span<const ValueInfo> inputs) {
  for (size_t i = 0; i < feed.size(); ++i) feed[i] = as_input(feed[i], inputs[i]);
  return feed;
}

Tensors own_feed(Arrays arrays, std::span<const ValueInfo> inputs) {
  std::map<std::string, Tensor> named;
  for (auto& array : arrays) {
    named[array.first] =
        about(text("'{}'", array.first), [&] { return to_tensor(std::move(array.second)); });
  }
  return as_inputs(match_inputs(std::move(named), inputs).for_inputs, inputs);
}

/// How a stacked array is cut into samples.
struct Slicing {
  size_t rows = 1;  ///< Of the array, for each sample; 0 if all samples share the whole array.
  Shape shape;      ///< Of one sample.
};

Slicing slicing_for(const Tensor& array, const ValueInfo& input) {
  if (array.rank() == 0) {
    if (!input.allows({})) throw wrong_shape(input, array);
    return {.rows = 0};
  }
  Slicing slicing{.shape = array.shape()};
  if (input.dims && input.dims->size() + 1 == array.rank()) {
    slicing.shape.erase(slicing.shape.begin());
  } else {
    if (input.dims && !input.dims->empty() && input.dims->front().size > 0) {
      slicing.rows = input.dims->front().size;
    }
    slicing.shape[0] = static_cast<int64_t>(slicing.rows);
  }
  if (!input.allows(slicing.shape)) throw wrong_shape(input, array);
  return slicing;
}

std::vector<Entry> slice_feeds(const Tensors& arrays, const SourceRequest& request,
                               Context& context) {
  const std::string file = request.path.string();
  std::vector<Slicing> slicings;
  std::optional<size_t> count;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const ValueInfo& input = request.inputs[i];
    slicings.push_back(about(file, [&] { return slicing_for(arrays[i], input); }));
    if (slicings[i].rows == 0) continue;
    const size_t samples = count_batches(arrays[i].dim(0), slicings[i].rows, request, context);
    if (count && samples != *count) {
      throw input_error("{}: input '{}' has {}, but others have {}", file, input.name,
                        counted(samples, "sample"), *count);
    }
    count = samples;
    if (arrays[i].type() == DataType::kUint8 && is_floating(input.type) && arrays[i].rank() > 2) {
      context.warn(
          text("{}: uint8 values go to '{}' as they are; add --preprocess if they are "
               "pixels that need scaling",
               file, input.name));
    }
  }
  const auto shared =
      std::make_shared<const std::pair<Tensors, std::vector<Slicing>>>(arrays, slicings);
  std::vector<Entry> entries(count.value_or(1));
  for (size_t sample = 0; sample < entries.size(); ++sample) {
    entries[sample].name = text("{}[{}]", file, sample);
    entries[sample].read = [shared, sample, inputs = request.inputs, name = entries[sample].name] {
      Tensors feed = shared->first;
      for (size_t i = 0; i < feed.size(); ++i) {
        const auto& [rows, shape] = shared->second[i];
        if (rows > 0) feed[i] = feed[i].rows(sample * rows, rows).reshaped(shape);
        feed[i] = about(name, [&] { return as_input(feed[i], inputs[i]); });
      }
      return feed;
    };
  }
  return entries;
}

bool is_channel_count(size_t size) { return size == 1 || size == 3; }

/// `array` is [N, H, W, C] or [N, C, H, W].
Image image_at(const Tensor& array, size_t index) {
  const std::span<const uint8_t> values = array.rows(index, 1).values<uint8_t>();
  if (is_channel_count(array.dim(3))) {
    return {array.dim(2), array.dim(1), array.dim(3), {values.begin(), values.end()}};
  }
  Image image{array.dim(3), array.dim(2), array.dim(1), std::vector<uint8_t>(values.size())};
  const size_t area = image.width * image.height;
  for (size_t i = 0; i < values.size(); ++i) {
    image.pixels[i % area * image.channels + i / area] = values[i];
  }
  return image;
}

Source slice_images(Tensor array, const SourceRequest& request, Context& context) {
  const std::string file = request.path.string();
  Source source;
  source.preprocessor = about(file, [&] {
    return std::make_shared<const Preprocessor>(request.inputs, request.images, context);
  });
  const Shape stored = array.shape();
  if (array.rank() == 3) array = array.reshaped({stored[0], stored[1], stored[2], 1});
  if (array.type() != DataType::kUint8 || array.rank() != 4 || array.size() == 0 ||
      (!is_channel_count(array.dim(1)) && !is_channel_count(array.dim(3)))) {
    throw input_error(
        "{}: is {} {}, but --preprocess takes uint8 images; leave it out to feed "
        "the array as it is",
        file, to_string(array.type()), to_string(stored));
  }
  const size_t batch = source.preprocessor->batch();
  source.entries.resize(count_batches(array.dim(0), batch, request, context));
  for (size_t sample = 0; sample < source.entries.size(); ++sample) {
    source.entries[sample].name = text("{}[{}]", file, sample);
    source.entries[sample].read = [array, sample, batch, with = source.preprocessor] {
      Tensors pixels;
      for (size_t row = 0; row < batch; ++row) {
        pixels.push_back(with->to_pixels(image_at(array, sample * batch + row)));
      }
      return Tensors{concatenate(pixels)};
    };
  }
  return source;
}

}  // namespace

std::vector<std::string> labels_from(const Tensor& array) {
  const Tensor numbers = convert(array, DataType::kDouble);
  const std::span<const double> values = numbers.values<double>();
  const size_t width = array.rank() == 2 ? array.dim(1) : 1;
  std::vector<std::string> hot;
  for (size_t start = 0; width > 1 && start < values.size(); start += width) {
    const auto row = values.subspan(start, width);
    if (std::ranges::count(row, 1) != 1 || std::ranges::count(row, 0) + 1 != std::ssize(row)) break;
    hot.push_back(std::to_string(std::ranges::find(row, 1) - row.begin()));
  }
  if (hot.size() * width == values.size()) return hot;

  std::vector<std::string> labels;
  for (const double value : values) labels.push_back(text("{}", value));
  return labels;
}

size_t count_batches(size_t items, size_t batch, const SourceRequest& request, Context& context) {
  if (items < batch) {
    throw input_error("{}: holds {}, and the model takes {} at a time", request.path.string(),
                      counted(items, "sample"), batch);
  }
  if (items % batch != 0) {
    context.warn(text("{}: the model takes batches of {}, which leaves {} unused",
                      request.path.string(), batch, counted(items % batch, "sample")));
  }
  return items / batch;
}

Source stacked_arrays(const SourceRequest& request, Context& context) {
  const Matched arrays = read_arrays(request.path, request.inputs);
  Source source = request.images.preprocess
                      ? slice_images(arrays.for_inputs.front(), request, context)
                      : Source{.entries = slice_feeds(arrays.for_inputs, request, context)};
  if (!arrays.labels.defined()) return source;

  const Tensor& first = arrays.for_inputs.front();
  const std::vector<std::string> labels = labels_from(arrays.labels);
  if (first.rank() == 0 || arrays.labels.rank() == 0 || arrays.labels.dim(0) != first.dim(0)) {
    throw input_error("{}: its labels have shape {}, and its samples {}", request.path.string(),
                      to_string(arrays.labels.shape()), to_string(first.shape()));
  }
  const size_t rows = source.preprocessor
                          ? source.preprocessor->batch()
                          : std::max<size_t>(1, slicing_for(first, request.inputs[0]).rows);
  const size_t each = labels.size() / first.dim(0) * rows;
  for (size_t sample = 0; sample < source.entries.size(); ++sample) {
    const auto own = std::span(labels).subspan(sample * each, each);
    source.entries[sample].labels.assign(own.begin(), own.end());
  }
  return source;
}

Entry feed_file(const fs::path& path, std::span<const ValueInfo> inputs) {
  return {.name = path.string(), .read = [path, inputs] {
            const Tensors feed = read_arrays(path, inputs).for_inputs;
            return about(path.string(), [&] { return as_inputs(feed, inputs); });
          }};
}

Source own_source(const DataSource& source, std::string_view kind,
                  std::span<const ValueInfo> inputs) {
  if (!source.path.empty()) throw input_error("a data source has a path or `read`, not both");
  if (source.size == 0) throw input_error("the data source has no samples; set its size");
  if (!source.labels.empty() && source.labels.size() != source.size) {
    throw input_error("the data source has {} for {}", counted(source.labels.size(), "label"),
                      counted(source.size, "sample"));
  }
  const auto read = std::make_shared<const decltype(source.read)>(source.read);
  Source opened;
  for (size_t i = 0; i < source.size; ++i) {
    const std::string name = text("{} {}", kind, i);
    Entry& entry = opened.entries.emplace_back(name);
    if (!source.labels.empty()) entry.labels = {std::to_string(source.labels[i])};
    entry.read = [=] { return about(name, [&] { return own_feed((*read)(i), inputs); }); };
  }
  return opened;
}

}  // namespace onnxtune
