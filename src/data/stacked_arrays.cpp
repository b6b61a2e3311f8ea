// The reader of one .npy or .npz whose first axis counts samples.

#include <ranges>

#include "data/arrays.h"
#include "data/image/pixel_arrays.h"
#include "data/readers.h"

namespace onnxtune::data {
namespace {

/// How a stacked array is cut into samples.
struct Slicing {
  size_t rows = 1;  ///< Of the array, for each sample; 0 if all samples share the whole array.
  Shape shape;      ///< Of one sample.
};

Slicing slicing_for(const Shape& stored, const ValueInfo& input) {
  if (stored.empty()) {
    if (!input.allows({})) throw wrong_shape(input, stored);
    return {.rows = 0};
  }
  Slicing slicing{.shape = stored};
  if (input.dims && input.dims->size() + 1 == stored.size()) {
    slicing.shape.erase(slicing.shape.begin());
  } else {
    if (input.dims && !input.dims->empty() && input.dims->front().size > 0) {
      slicing.rows = input.dims->front().size;
    }
    slicing.shape[0] = static_cast<int64_t>(slicing.rows);
  }
  if (!input.allows(slicing.shape)) throw wrong_shape(input, stored);
  return slicing;
}

/// The first rows, for image_processor_for(). Only one is read of an array that cannot hold pixels.
std::vector<Tensors> first_rows(std::span<const StoredArray> arrays,
                                std::span<const ValueInfo> inputs) {
  std::vector<Tensors> samples(kProbedSamples);
  for (const auto& [array, input] : std::views::zip(arrays, inputs)) {
    const bool whole = array.shape().empty() || array.rows() == 0;
    const Tensor head =
        whole ? array.read() : array.head(may_be_pixels(array.type(), input) ? samples.size() : 1);
    for (size_t i = 0; i < samples.size(); ++i)
      samples[i].push_back(whole || head.dim(0) == 1 ? head : head.rows(i % head.dim(0), 1));
  }
  return samples;
}

Tensor read_rows(const StoredArray::RowReader& reader, size_t first, size_t count) {
  Tensors rows;
  for (size_t place = first; place < first + count; ++place) rows.push_back(reader(place));
  return concatenate(rows);
}

/// `read` takes the place of a sample among those that are opened, and its name.
std::vector<Entry> name_samples(const std::string& file, std::span<const size_t> rows, size_t batch,
                                std::function<Tensors(size_t, const std::string&)> read) {
  const auto shared = std::make_shared<const decltype(read)>(std::move(read));
  std::vector<Entry> entries;
  for (size_t place = 0; place < rows.size() / batch; ++place) {
    const std::string name = text("{}[{}]", file, rows[place * batch] / batch);
    entries.push_back({.name = name, .read = [=] { return (*shared)(place, name); }});
  }
  return entries;
}

/// Gives an input's array for the sample at a place. `rows` are those of the listing.
std::function<Tensor(size_t)> open_input(const StoredArray& array, const Slicing& slicing,
                                         std::span<const size_t> rows, size_t batch) {
  if (slicing.rows == 0) return [whole = array.read()](size_t) { return Tensor(whole); };
  const size_t each = slicing.rows / batch;
  std::vector<size_t> own;
  for (const size_t row : rows) own.append_range(std::views::iota(row * each, (row + 1) * each));
  return [reader = array.select(own), slicing](size_t place) {
    return read_rows(reader, place * slicing.rows, slicing.rows).reshaped(slicing.shape);
  };
}

Listing slice_feeds(const std::vector<StoredArray>& arrays, const SourceRequest& request) {
  const std::string file = request.path.string();
  std::vector<Slicing> slicings;
  Listing listing{.rows = 1};
  std::optional<size_t> count;
  for (const auto& [array, input] : std::views::zip(arrays, request.inputs)) {
    slicings.push_back(about(file, [&] { return slicing_for(array.shape(), input); }));
    const size_t batch = slicings.back().rows;
    if (batch == 0) continue;
    const size_t samples = array.rows() / batch;
    if (count && samples != *count) {
      throw input_error("{}: input '{}' has {}, but others have {}", file, input.name,
                        counted(samples, "sample"), *count);
    }
    // Where the inputs differ in their batch, only whole samples are rows.
    const bool alike = !count || batch == listing.batch;
    listing.rows = alike ? std::min(array.rows(), count ? listing.rows : SIZE_MAX) : samples;
    listing.batch = alike ? batch : 1;
    count = samples;
  }
  listing.open_batches = [=, inputs = request.inputs,
                          batch = listing.batch](std::span<const size_t> rows) {
    std::vector<std::function<Tensor(size_t)>> readers;
    for (size_t i = 0; i < arrays.size(); ++i)
      readers.push_back(open_input(arrays[i], slicings[i], rows, batch));
    return name_samples(file, rows, batch, [readers, inputs](size_t place, const auto& name) {
      Tensors feed;
      for (size_t i = 0; i < readers.size(); ++i)
        feed.push_back(about(name, [&] { return as_input(readers[i](place), inputs[i]); }));
      return feed;
    });
  };
  return listing;
}

Listing slice_images(const StoredArray& array, const std::shared_ptr<const ImageProcessor>& with,
                     const std::string& file) {
  const size_t batch = with->batch();
  Shape row = array.shape();
  row[0] = 1;
  if (row.size() < 3 || count_images(row) != 1) {
    throw input_error("{}: has shape {}, which is not one image in each row", file,
                      to_string(array.shape()));
  }
  if (row.size() == 3) row.push_back(1);
  const auto open = [=](std::span<const size_t> rows) {
    const auto read = [=, reader = array.select(rows)](size_t place, const std::string& name) {
      Tensors pixels;
      for (size_t i = place * batch; i < (place + 1) * batch; ++i)
        pixels.push_back(about(name, [&] { return pixels_from(reader(i).reshaped(row), *with); }));
      return Tensors{concatenate(pixels)};
    };
    return name_samples(file, rows, batch, read);
  };
  return {.rows = array.rows(), .batch = batch, .open_batches = open, .processor = with};
}

/// `each` rows of `first`, the first input's array, make one of the listing's `rows`.
LabelColumn stacked_labels(const StoredArray& stored, const StoredArray& first, size_t rows,
                           size_t each, const std::string& file) {
  LabelColumn labels;
  bool are_classes = true;
  const auto take = [&](const Tensor& block) {
    are_classes = may_be_classes(block, block.rank() == 0 ? 1 : block.dim(0));
    if (are_classes) labels.add_rows(block);
    return are_classes;
  };
  if (stored.shape().empty()) {
    take(stored.read());
  } else {
    stored.for_each_block(take);
  }
  if (!are_classes) return {};
  if (first.shape().empty() || labels.size() != first.rows()) {
    if (stored.type() == DataType::kString) return {};  // The names of the classes.
    throw input_error("{}: its labels have shape {}, and its samples {}", file,
                      to_string(stored.shape()), to_string(first.shape()));
  }
  labels.decode_one_hot();
  return labels.grouped(0, rows, each);
}

std::optional<Listing> list_stacked_arrays(const SourceRequest& request) {
  const std::string file = request.path.string();
  if (is_folder(file) || (!is_array_file(file) && reader_of_file(file) != &kArrayFileReader))
    return std::nullopt;
  const MatchedArrays arrays = match_arrays(request.path, request.inputs);
  const auto with = image_processor_for(first_rows(arrays.for_inputs, request.inputs), request);
  Listing listing = with ? slice_images(arrays.for_inputs.front(), with, file)
                         : slice_feeds(arrays.for_inputs, request);
  listing.row_name = [file](size_t row) { return text("{}[{}]", file, row); };
  listing.files = {request.path};
  if (!arrays.labels || arrays.for_inputs.empty()) return listing;

  const StoredArray& first = arrays.for_inputs.front();
  const size_t each = with ? 1 : slicing_for(first.shape(), request.inputs[0]).rows / listing.batch;
  listing.own_labels = [labels = *arrays.labels, first, rows = listing.rows, each, file] {
    return stacked_labels(labels, first, rows, each, file);
  };
  return listing;
}

}  // namespace

const SampleReader kStackedArrayReader{.list_path = list_stacked_arrays};

}  // namespace onnxtune::data
